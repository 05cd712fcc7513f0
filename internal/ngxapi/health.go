package ngxapi

func healthRows() []Row { return nil }
