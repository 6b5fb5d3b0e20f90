package delta

import (
	"context"
	"regexp"
	"strings"
	"time"
)

// versionedName matches commits, checkpoints, checksums and compacted logs, and Hadoop's hidden checksum of each.
var versionedName = regexp.MustCompile(`^\.?(\d{20})\.`)

// cleanLog deletes the log's files from before the last checkpoint that has
// passed the log's retention, so that every version since can still be read.
func (s *Snapshot) cleanLog(ctx context.Context) error {
	l := s.log
	if strings.EqualFold(s.metadata.Configuration[logCleanupKey], "false") {
		return nil
	}
	// Spark too expires whole days, which lets a stream list its log once a day.
	cutoff := time.Now().Add(-s.metadata.duration(logRetentionKey, 30*day)).Truncate(day)
	if l.cleaned.Swap(cutoff.Unix()) == cutoff.Unix() {
		return nil
	}
	if first, err := l.commitFile(0).Stat(ctx); err == nil && first.Modified.After(cutoff) {
		return nil
	}
	entries, err := l.dir.List(ctx)
	if err != nil {
		return err
	}
	found, keep := listingOf(entries), int64(0)
	// A commit is no older than the one before it, whatever its file says.
	for version := found.oldest(); version <= s.Version; version++ {
		commit, exists := found.commits[version]
		if commit.Modified.After(cutoff) {
			break
		}
		if exists && found.checkpoints[version] != nil {
			keep = version
		}
	}
	if keep == 0 {
		return nil
	}
	// The commits are the only other copy of what the checkpoint holds.
	kept, err := l.replay(ctx, found, keep)
	if err == nil {
		_, err = kept.Files(ctx)
	}
	if err != nil {
		return err
	}
	// In the order of their names, so that after a crash what is left has no gap.
	for _, entry := range entries {
		if match := versionedName.FindStringSubmatch(entry.Name); match != nil && number(match[1]) < keep {
			if err := l.dir.Join(entry.Name).Delete(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}
