package ngxapi

import "gateway/internal/net/resp"

// tallyErrors notes the errors in a reply of gateway.redis, and in those of a pipeline.
func tallyErrors(tally *resp.Tally, value any) {
	switch value := value.(type) {
	case error:
		tally.Failed(value.Error())
	case []any:
		for _, item := range value {
			tallyErrors(tally, item)
		}
	}
}
