package ngxapi

func redisRows() []Row { return nil }
