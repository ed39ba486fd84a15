package file

import (
	"errors"
	"io/fs"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
)

// A memory is a file system that loses at a power cut any of what was not synced.
// Its folders need no making.
type memory struct {
	visible, durable map[string]*content
	unsynced         []nameChange
}

type content struct {
	data   []byte
	synced int
}

type nameChange struct {
	dir, remove, add string
	file             *content
}

func (c nameChange) apply(names map[string]*content) {
	delete(names, c.remove)
	if c.add != "" {
		names[c.add] = c.file
	}
}

func newMemory() *memory {
	return &memory{visible: map[string]*content{}, durable: map[string]*content{}}
}

func (m *memory) change(c nameChange) {
	c.apply(m.visible)
	m.unsynced = append(m.unsynced, c)
}

func (m *memory) cutPower(random *rand.Rand) {
	for _, c := range m.unsynced {
		if random.IntN(2) == 0 && (c.remove == "" || m.durable[c.remove] != nil) {
			c.apply(m.durable)
		}
	}
	for _, file := range m.durable {
		file.data = file.data[:(file.synced+len(file.data))/2]
	}
	m.visible, m.unsynced = maps.Clone(m.durable), nil
}

// A process is a disk that calls before ahead of each operation, and dies if told to.
type process struct {
	*memory
	before func() (die bool)
	dead   bool
}

var errDead = errors.New("the process is dead")

func (p *process) do(operation func() error) error {
	p.dead = p.dead || p.before()
	if p.dead {
		return errDead
	}
	return operation()
}

func (p *process) on(path string, operation func(*content)) error {
	return p.do(func() error {
		if p.visible[path] == nil {
			return fs.ErrNotExist
		}
		operation(p.visible[path])
		return nil
	})
}

func (p *process) create(path string, data []byte) error {
	err := p.do(func() error {
		if p.visible[path] != nil {
			return fs.ErrExist
		}
		p.change(nameChange{dir: filepath.Dir(path), add: path, file: &content{data: slices.Clone(data[:len(data)/2])}})
		return nil
	})
	if err != nil {
		return err
	}
	return p.extend(path, data[len(data)/2:])
}

func (p *process) extend(path string, data []byte) error {
	return p.on(path, func(file *content) { file.data = append(file.data, data...) })
}

func (p *process) read(path string) (data []byte, err error) {
	err = p.on(path, func(file *content) { data = slices.Clone(file.data) })
	return data, err
}

func (p *process) list(dir string) (names []string, err error) {
	err = p.do(func() error {
		for path := range p.visible {
			if filepath.Dir(path) == dir {
				names = append(names, filepath.Base(path))
			}
		}
		return nil
	})
	slices.Sort(names)
	return names, err
}

func (p *process) rename(from, to string) (err error) {
	if failure := p.on(from, func(file *content) {
		if p.visible[to] != nil {
			err = fs.ErrExist
		} else {
			p.change(nameChange{filepath.Dir(to), from, to, file})
		}
	}); failure != nil {
		return failure
	}
	return err
}

func (p *process) replace(from, to string) error { return p.rename(from, to) }

func (p *process) remove(path string) error {
	return p.do(func() error {
		p.change(nameChange{dir: filepath.Dir(path), remove: path})
		return nil
	})
}

func (p *process) sync(path string) error {
	return p.do(func() error {
		if file := p.visible[path]; file != nil {
			file.synced = len(file.data)
		}
		p.unsynced = slices.DeleteFunc(p.unsynced, func(c nameChange) bool {
			if c.dir == path {
				c.apply(p.durable)
			}
			return c.dir == path
		})
		return nil
	})
}

func (p *process) makeDir(string) error    { return p.do(func() error { return nil }) }
func (p *process) exists(path string) bool { return p.on(path, func(*content) {}) == nil }
