package ngxapi

func semaphoreRows() []Row { return nil }
