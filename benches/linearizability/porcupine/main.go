// Porcupine's side of the benchmark. For each history on stdin, it prints [linearizable, seconds].
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"math"
	"os"
	"time"

	"github.com/anishathalye/porcupine"
)

// The published histories hold only small numbers from 0.
const empty = -1

type request struct {
	History []struct {
		F, Outcome     string
		Value          any
		Invoked, Ended int64
	}
	// Whether a failed cas proves that the register held another value, as in Porcupine's own tests.
	KeepFailedCas bool
}

type kind int

const (
	read kind = iota
	write
	swapped
	refused
	maybeSwapped
)

type action struct {
	kind     kind
	old, new int
}

var register = porcupine.Model{
	Init: func() any { return empty },
	Step: func(state, input, _ any) (bool, any) {
		a := input.(action)
		matches := state.(int) == a.old
		switch {
		case a.kind == read:
			return matches, state
		case a.kind == refused:
			return !matches, state
		case a.kind == write || matches:
			return true, a.new
		default:
			return a.kind == maybeSwapped, state
		}
	},
	Hash: func(state any) uint64 { return uint64(state.(int)) },
}

func number(value any) int {
	if value == nil {
		return empty
	}
	return int(value.(float64))
}

func operations(r request) (all []porcupine.Operation) {
	casKinds := map[string]kind{"ok": swapped, "failed": refused, "unknown": maybeSwapped}
	for _, op := range r.History {
		casKind, known := casKinds[op.Outcome]
		if !known {
			log.Fatalf("%q is not an outcome", op.Outcome)
		}
		var a action
		switch {
		case op.Outcome == "failed" && !(op.F == "cas" && r.KeepFailedCas), op.F == "read" && op.Outcome != "ok":
			continue
		case op.F == "read":
			a = action{kind: read, old: number(op.Value)}
		case op.F == "write":
			a = action{kind: write, new: number(op.Value)}
		default:
			pair := op.Value.(map[string]any)
			a = action{casKind, number(pair["old"]), number(pair["new"])}
		}
		if op.Outcome == "unknown" {
			op.Ended = math.MaxInt64
		}
		all = append(all, porcupine.Operation{Input: a, Call: op.Invoked, Return: op.Ended})
	}
	return all
}

func main() {
	requests := json.NewDecoder(os.Stdin)
	for {
		var r request
		if err := requests.Decode(&r); errors.Is(err, io.EOF) {
			return
		} else if err != nil {
			log.Fatal(err)
		}
		history := operations(r)
		began := time.Now()
		linearizable := porcupine.CheckOperations(register, history)
		fmt.Printf("[%t, %g]\n", linearizable, time.Since(began).Seconds())
	}
}
