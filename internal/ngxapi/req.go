package ngxapi

func reqRows() []Row { return nil }
