package ngxapi

func respRows() []Row { return nil }
