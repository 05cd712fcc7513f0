package ngxapi

func varRows() []Row { return nil }
