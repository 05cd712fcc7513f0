package ngxapi

func socketRows() []Row { return nil }
