package mutation

// Bugs lists the deliberate bugs.
func Bugs() []Bug {
	freshSeed := Edit{"task/env.go", "e.random.Seed(seed.Value, ", "if $BUG { seed.Value ^= e.cfg.Host.Entropy() }\n$OLD"}
	return []Bug{
		{Name: "depth counted in tasks", Edits: []Edit{{
			"internal/worker/generation.go", "return job.Topology.Tasks[id].Past }", `
				if !$BUG || s.CausalDepth < 0 {
					return job.Topology.Tasks[id].Past
				}
				near := roaring.BitmapOf(uint32(id))
				for range s.CausalDepth - 1 {
					for _, task := range near.ToArray() {
						for _, sender := range job.Topology.Tasks[task].Inputs {
							near.AddInt(sender.Task)
						}
					}
				}
				return near
			}`,
		}}},
		{Name: "no fencing", Edits: []Edit{
			{"internal/cluster/peers/table.go", "l.member = member && view.Has(l.Peer.ID)", "$OLD || $BUG && member && was"},
			{"netio/channel.go", "came != in.route", "$OLD && !$BUG"},
		}},
		{Name: "dedup by what was logged", Edits: []Edit{
			{"task/replay.go", "t.writers[i].log.ExemptBacklog()", "if $BUG { t.writers[i].log.Resume(t.writers[i].position.Next) } else { $OLD }"},
		}},
		{Name: "a watermark left out of the snapshot", Edits: []Edit{
			{"task/checkpoint.go", "t.gate.channels[i].channelState = input", "if $BUG { input.Progress.Watermark = MinTime }\n$OLD"},
		}},
		{Name: "the clock left out of the snapshot", Edits: []Edit{
			{"task/checkpoint.go", "stored{Clock: t.clock, ", "stored{Clock: func() int64 { if $BUG { return 0 }; return t.clock }(), "},
		}},
		{Name: "the in-flight log truncated too early", Edits: []Edit{
			{"task/checkpoint.go", "	t.flush(true)\n", "$OLD if $BUG { t.log.Truncate(uint64(t.epoch)) }\n"},
		}},
		{Name: "causal logs truncated too early", Edits: []Edit{
			{"internal/worker/hosted/snapshots.go", "r.acknowledged.snapshot = ack\n", "$OLD if $BUG && !r.stopped { r.generation.Logs.Truncate(r.id.Task, taken.LogOffset) }\n"},
		}},
		{Name: "a fresh seed in replay", Edits: []Edit{freshSeed}},
		{Name: "aborts not logged", Edits: []Edit{
			{"task/live.go", "	if !t.cfg.Recovery.Logs {", "	if !t.cfg.Recovery.Logs || $BUG && d.Kind == causallog.Abort {"},
		}},
		{Name: "no check for orphans", Edits: []Edit{
			{"replay/session.go", "out.At.Next < owed", "$OLD && !$BUG"},
		}},
		{Name: "a dead receiver's claim believed", Edits: []Edit{
			{"task/replay.go", "t.session.ReceiverAway(channel)", "if !$BUG { $OLD }"},
		}},
		{Name: "the first gathered log wins, not the longest", Edits: []Edit{
			{"replay/gather.go", "return w == answer.Peer", "$OLD || $BUG"},
		}},
		{Name: "logs gathered without their upstream deltas", Edits: []Edit{
			{"causallog/share.go", "past.Or(s.cfg.Past(task))", "if $BUG { past.AddInt(task) } else { $OLD }"},
		}},
		{Name: "output committed before its checkpoint is complete", Edits: []Edit{
			{"task/checkpoint.go", "t.setMuted(false)\n", "if $BUG { t.chain.Completed(epoch) }\n$OLD"},
		}},
		{Name: "a view shown before it is stored", Edits: []Edit{
			{"internal/cluster/coordinator/coordinator.go", "*protocol.View { return c.stored }", "*protocol.View {\nif $BUG && c.writing != nil { return c.writing }\nreturn c.stored\n}"},
		}},
		{Name: "checkpoint files not synced", Edits: []Edit{
			{"internal/storage/checkpoint/folder.go", "write(file); err == nil", "$OLD && !$BUG"},
		}},
		{Name: "output released before it is stable", Edits: []Edit{
			{"internal/operator/sink/release.go", "r.c.Env.Stable()", "func() uint64 { if $BUG { return 1 << 63 }; return $OLD }()"},
		}},
		{Name: "the journal not synced", Edits: []Edit{
			{"internal/storage/journal/writer.go", "return w.file.Sync()", "if $BUG { return nil }\n$OLD"},
		}},
		{Name: "a stopped task keeps its mail", Edits: []Edit{
			{"internal/worker/hosted/lifecycle.go", "		m.Frames.Release()\n", "if !$BUG { $OLD }\n"},
		}},
		{Name: "the pushes of an abandoned journal dropped", Edits: []Edit{
			{"internal/operator/source/pushed.go", "reader.refeed = c.Migration.Pushes[c.Name()]", "$OLD\nif $BUG && len(reader.refeed) > 1 { reader.refeed = reader.refeed[len(reader.refeed)-1:] }"},
		}},
		{Name: "no marks for replies and callbacks", Edits: []Edit{
			{"internal/operator/sink/release.go", "fresh := r.unmarked", "$OLD && (!$BUG || r.claim.target.destination.Delivered == nil)"},
		}},
		{Name: "a store's owner not checked", Edits: []Edit{
			{"internal/storage/checkpoint/owner.go", "owner != job && owner != former", "$OLD && !$BUG"},
		}},
		{Name: "a failed request not answered", Edits: []Edit{
			{"internal/operator/failure.go", "c.failRequests(letter)", "if !$BUG { $OLD }"},
		}},
		{Name: "a callback's progress not noted when its task closes", Edits: []Edit{
			{"internal/operator/sink/lane.go", "delivered == nil || ", "$BUG || $OLD"},
		}},
		{Name: "no last checkpoint when all workers leave", Edits: []Edit{
			{"internal/cluster/coordinator/coordinator.go", "c.beginSuspending()", "if !$BUG { $OLD }"},
		}},
		{Name: "some clock timers lost", Edits: []Edit{
			{"internal/operator/process/timers.go", "p.change(at, clock, true)", "if $BUG && clock && at%3 == 0 { return }\n$OLD"},
		}},
		{Name: "hot values not written back at a barrier", Edits: []Edit{
			{"internal/state/hot/set.go", "	for _, m := range s.members {\n		m.writeBack()\n	}\n	if !s.Pinned {", "if $BUG { return }\n$OLD"},
		}},
		{Name: "timers of one instant fired in the order of their slots", Edits: []Edit{
			{"internal/state/hot/wheel.go", "return w.index.compare(a.Slot, b.Slot)", "if $BUG { return int(a.Slot - b.Slot) }\n$OLD"},
		}},
		{Name: "partial aggregates held across a barrier", Edits: []Edit{
			{"task/checkpoint.go", "t.flush(true)", "t.flush(!$BUG)"},
		}},
		{Name: "a TTL not renewed by a write", Edits: []Edit{
			{"internal/operator/process/expiry.go", "case e.lease.Expires > upTo:", "case e.lease.Expires > upTo && !$BUG:"},
		}},
		{Name: "a split that never goes idle", Edits: []Edit{
			{"internal/operator/source/poll.go", "s.time.IdleAfter == 0 {", "$BUG || $OLD"},
		}},
		{Name: "the grace period ignored", Edits: []Edit{
			{"stream/window.go", "w.spec.Grace = period", "if !$BUG { $OLD }"},
		}},
		{
			Name:    "the seed not logged and the replay not checked, with real processes",
			Command: []string{"chaos", "--gentle", "--faults", "4", "--workers", "3", "--rate", "500"},
			Edits: []Edit{
				freshSeed,
				{"replay/session.go", "uint64(frame.Checksum) == turn.Value", "$OLD || $BUG"},
				{"internal/worker/hosted/job.go", "Exact: true", "Exact: !$BUG"},
			},
		},
	}
}
