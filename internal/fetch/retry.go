package fetch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"time"
)

// timing bounds every wait. Nothing bounds a transfer that keeps moving: ROCm has files of several GB.
type timing struct {
	// connect is the longest wait for a connection.
	connect time.Duration
	// stall is the longest silence within one request.
	stall time.Duration
	// patience is the total of the pauses after which a busy server is given up.
	patience time.Duration
	// backoff is the first pause between tries. It doubles, up to maxBackoffs times its length.
	backoff time.Duration
}

func timingOf(set Timeouts) timing {
	return timing{
		// This outlasts one silent name server, which the resolver leaves after 5 s.
		connect:  cmp.Or(time.Duration(set.Connect), 7*time.Second),
		stall:    cmp.Or(time.Duration(set.Stall), 20*time.Second),
		patience: cmp.Or(time.Duration(set.Retry), 90*time.Second),
		backoff:  250 * time.Millisecond,
	}
}

const (
	// These count tries in a row that brought nothing new.
	minTries   = 6
	briefTries = 2
	maxStalls  = 2

	maxBackoffs = 40
	rereads     = 2
)

type briefKey struct{}

// Briefly returns a context in which a busy server is not waited for, because there is another way to go on.
func Briefly(ctx context.Context) context.Context { return context.WithValue(ctx, briefKey{}, true) }

func isBrief(ctx context.Context) bool { return ctx.Value(briefKey{}) != nil }

// retry calls try until it succeeds or fails for good. try reports how many bytes have arrived, and a try that gets
// further than all before it resets the counts.
func (c *Client) retry(ctx context.Context, u *url.URL, try func() (reached int64, err error)) error {
	var furthest int64
	var spent tally
	for {
		reached, err := try()
		var f *failure
		if ctx.Err() != nil || !errors.As(err, &f) || !f.transient {
			return err
		}
		if reached > furthest {
			furthest, spent = reached, tally{}
		}
		if spent.tries++; errors.Is(err, errStalled) {
			spent.stalls++
		}
		if err := c.giveUp(ctx, u, f, spent); err != nil {
			return err
		}
		pause := max(min(c.timing.backoff<<min(spent.tries-1, 8), c.timing.backoff*maxBackoffs), f.retryAfter)
		if pause >= time.Second || spent.stalls > 0 {
			c.options.Progress.Say("%s: %v; trying again in %s", baseName(u.String()), err, pause.Round(time.Millisecond))
		}
		if err := sleep(ctx, pause); err != nil {
			return err
		}
		spent.waited += pause
	}
}

// tally is what has been spent since a try last brought something new.
type tally struct {
	tries, stalls int
	waited        time.Duration
}

// giveUp returns the final error if a transient failure is not worth another try.
func (c *Client) giveUp(ctx context.Context, u *url.URL, f *failure, spent tally) error {
	server := c.server(u)
	brief := isBrief(ctx) || server.exhausted
	switch {
	case f.noConnection && !server.answered && (spent.tries == 2 || spent.stalls > 0):
		// A host that has not answered at all must be given up within seconds.
		c.learn(u, func(s *serverState) {
			s.unreachable = &failure{cause: f.cause, kind: ErrUnreachable,
				advice: f.advice}
		})
		return f
	case spent.stalls == maxStalls, brief && spent.tries >= briefTries:
	case spent.tries >= minTries && (spent.waited >= c.timing.patience || !server.answered):
		c.learn(u, func(s *serverState) { s.exhausted = true })
	case f.retryAfter > max(c.timing.patience, time.Minute), brief && f.retryAfter > time.Second:
		return fmt.Errorf("%w, and asks to wait %s", f, f.retryAfter.Round(time.Second))
	default:
		return nil
	}
	return fmt.Errorf("%w (tried %d times)", f, spent.tries)
}

// Reread calls read again, after a pause, while it reports that what the server sent may be a transient fault: a login
// page, or the files of a repository that is being republished. It returns the last error.
func (c *Client) Reread(ctx context.Context, read func() (again bool, err error)) error {
	for done := 0; ; done++ {
		again, err := read()
		if err == nil || !again || done == rereads || c.options.Offline || isBrief(ctx) && done > 0 {
			return err
		}
		if err := sleep(ctx, c.timing.backoff<<(3*done)); err != nil {
			return err
		}
	}
}

func sleep(ctx context.Context, pause time.Duration) error {
	select {
	case <-time.After(pause):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// serverState is what this run has learnt about a host.
type serverState struct {
	answered bool
	// exhausted and unreachable spare the host's other files a wait that has been in vain once.
	exhausted   bool
	unreachable error
}

func (c *Client) server(u *url.URL) serverState {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.servers[u.Host]
}

func (c *Client) learn(u *url.URL, change func(*serverState)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	state := c.servers[u.Host]
	change(&state)
	c.servers[u.Host] = state
}
