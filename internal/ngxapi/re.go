package ngxapi

func reRows() []Row { return nil }
