package ngxapi

func ndkRows() []Row { return nil }
