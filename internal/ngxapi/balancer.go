package ngxapi

func balancerRows() []Row { return nil }
