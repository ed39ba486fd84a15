package checkpoint

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/reprise-stream/reprise/task"
)

const (
	lockName       = "lock"
	ownerName      = "job"
	committedName  = "committed"
	savepointName  = "savepoint"
	recordPrefix   = "record-"
	epochPrefix    = "epoch-"
	manifestSuffix = ".manifest"
	partSuffix     = ".part"
	// draftMark and a number follow the name of a file that is being written.
	draftMark = ".draft"
	// numberDigits makes names sort by their numbers.
	numberDigits = 20
)

var endings = regexp.MustCompile(`^(|\.manifest|\.\d+\.\d+\.part|\.[0-9a-f]{16}\.\d+\.(held|delivered))(\` + draftMark + `\d+)?$`)

func numbered(prefix string, number uint64) string {
	return fmt.Sprintf("%s%0*d", prefix, numberDigits, number)
}

func recordName(version uint64) string { return numbered(recordPrefix, version) }

func epochName(epoch task.Epoch) string { return numbered(epochPrefix, uint64(epoch)) }

func manifestName(epoch task.Epoch) string { return epochName(epoch) + manifestSuffix }

func partName(epoch task.Epoch, id taskID) string {
	return epochName(epoch) + "." + strconv.Itoa(id.Vertex) + "." + strconv.Itoa(id.Subtask) + partSuffix
}

// numberOf undoes numbered, and returns what follows the number. It refuses a name
// that this package would not give, such as that of someone's copy of a file.
func numberOf(prefix, name string) (number uint64, rest string, ok bool) {
	rest, ok = strings.CutPrefix(name, prefix)
	if !ok || len(rest) < numberDigits {
		return 0, "", false
	}
	number, err := strconv.ParseUint(rest[:numberDigits], 10, 64)
	return number, rest[numberDigits:], err == nil && endings.MatchString(rest[numberDigits:])
}
