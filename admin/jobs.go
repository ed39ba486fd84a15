package admin

import (
	"context"
	"net/http"
	"time"

	"github.com/reprise-stream/reprise"
	"github.com/reprise-stream/reprise/internal/adminapi"
	"github.com/reprise-stream/reprise/internal/state"
)

// jobs does what the API's routes ask of an engine.
type jobs struct {
	engine *reprise.Engine
	guard  *guard
}

func (j jobs) list(r *http.Request) (adminapi.Jobs, error) {
	return j.locals(reader{j.guard.hasToken(r)}), nil
}

func (j jobs) locals(r reader) adminapi.Jobs {
	return adminapi.Jobs{Jobs: convert(j.engine.Jobs(), func(x *reprise.Execution) adminapi.Local {
		return r.localJSON(x.Name(), x.Local())
	})}
}

func (j jobs) status(r *http.Request) (adminapi.Status, error) {
	x, err := j.find(r.URL.Query().Get("job"))
	if err != nil {
		return adminapi.Status{}, err
	}
	return reader{j.guard.hasToken(r)}.statusJSON(x.Name(), x.Status(), x.Local(), time.Now()), nil
}

func (j jobs) savepoint(ctx context.Context, request adminapi.Savepoint) (adminapi.Savepoint, error) {
	if request.Dir == "" {
		return request, refuse(http.StatusBadRequest, `the body: field "dir" must name the savepoint's folder`)
	}
	x, err := j.findUnended(request.Job)
	if err != nil {
		return request, err
	}
	request.Job = x.Name()
	if request.Stop {
		return request, x.Stop(ctx, request.Dir)
	}
	return request, x.Savepoint(ctx, request.Dir)
}

func (j jobs) rescale(ctx context.Context, request adminapi.Rescale) (adminapi.Rescale, error) {
	if request.Parallelism < 1 || request.Parallelism > state.Groups {
		return request, refuse(http.StatusBadRequest, `the body: field "parallelism" must be from 1 to %d, not %d`, state.Groups, request.Parallelism)
	}
	x, err := j.findUnended(request.Job)
	if err != nil {
		return request, err
	}
	request.Job = x.Name()
	return request, x.Rescale(ctx, request.Parallelism)
}

func (j jobs) drain(ctx context.Context, _ struct{}) (adminapi.Jobs, error) {
	if err := j.engine.Drain(ctx); err != nil {
		return adminapi.Jobs{}, err
	}
	return j.locals(reader{trusted: true}), nil
}

// find returns the job of that name, or the only one if the name is empty.
func (j jobs) find(name string) (*reprise.Execution, error) {
	all := j.engine.Jobs()
	for _, x := range all {
		if x.Name() == name || name == "" && len(all) == 1 {
			return x, nil
		}
	}
	names := convert(all, (*reprise.Execution).Name)
	switch {
	case len(all) == 0:
		return nil, refuse(http.StatusNotFound, "this process has no job")
	case name == "":
		return nil, refuse(http.StatusBadRequest, "this process has several jobs; name one of %q", names)
	}
	return nil, refuse(http.StatusNotFound, "this process has no job %q, only %q", name, names)
}

func (j jobs) findUnended(name string) (*reprise.Execution, error) {
	x, err := j.find(name)
	if err == nil && x.Local().Ended {
		return nil, refuse(http.StatusConflict, "job %q has ended in this process", x.Name())
	}
	return x, err
}
