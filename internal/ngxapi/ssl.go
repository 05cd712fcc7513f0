package ngxapi

func sslRows() []Row { return nil }
