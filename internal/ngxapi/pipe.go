package ngxapi

func pipeRows() []Row { return nil }
