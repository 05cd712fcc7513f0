package ngxapi

func timeRows() []Row { return nil }
