package ngxapi

func controlRows() []Row { return nil }
