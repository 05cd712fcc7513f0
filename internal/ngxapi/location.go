package ngxapi

func locationRows() []Row { return nil }
