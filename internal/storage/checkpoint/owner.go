package checkpoint

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
)

// CheckOwner refuses a place that belongs to another job than this one, or than its former
// name if that is not empty. It changes nothing. The owner is empty if the place has none.
func CheckOwner(objects Objects, job, former string) (owner string, err error) {
	names, err := objects.List(ownerName)
	if err != nil || !slices.Contains(names, ownerName) {
		return "", wrap("see which job the checkpoints belong to", err)
	}
	name, err := readSingleBlock(objects, ownerName, ownerMagic)
	if err != nil {
		return "", err
	}
	owner = string(name)
	if owner != job && owner != former {
		return "", fmt.Errorf("%s holds the state of job %q, and this is job %q; give each job a place of its own, "+
			"or set restore.former-name=%q if it has been renamed", objects.Locate(""), owner, job, owner)
	}
	return owner, nil
}

// Own makes a place a job's own, unless CheckOwner refuses it.
func Own(objects Objects, job, former string) error {
	owner, err := CheckOwner(objects, job, former)
	if err != nil || owner == job {
		return err
	}
	file, err := singleBlock(ownerMagic, []byte(job))
	switch {
	case err != nil:
	case owner != "":
		err = Put(objects, ownerName, file)
	default:
		err = objects.Create(ownerName, file)
		if errors.Is(err, fs.ErrExist) {
			_, err = CheckOwner(objects, job, "")
			return err
		}
	}
	return wrap("note which job the checkpoints belong to", err)
}
