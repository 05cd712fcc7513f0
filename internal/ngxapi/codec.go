package ngxapi

func codecRows() []Row { return nil }
