package luart

import "context"

// WaitContext is Wait for a call that takes a context, which is cancelled if the
// task or its light thread is stopped meanwhile.
func (t *Task) WaitContext(w Wait, block func(context.Context)) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	w.On = &canceller{cancel}
	t.Wait(w, func() { block(ctx) })
}

type canceller struct{ cancel context.CancelFunc }

func (c *canceller) Interrupt() { c.cancel() }
