package ngxapi

func sharedRows() []Row { return nil }
