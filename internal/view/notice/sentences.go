package notice

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/restock/restock/internal/layer"
	"github.com/restock/restock/internal/problem"
	"github.com/restock/restock/internal/service/status"
	"github.com/restock/restock/internal/state"
	"github.com/restock/restock/internal/view/words"
)

const untilSweep = "wait for the next sweep, which writes it back"

// sentences says what was found, and what to do. Command and rollback are the finding's, or "" if it has none.
// Unless runs are scheduled, waiting does nothing.
func sentences(f status.Finding, command, rollback string, scheduled bool) (detail, do string) {
	waitOrRun, logOrRun := "wait, or run "+command, "look at image-mirror's log, or run "+command
	goOn := ""
	if !scheduled {
		waitOrRun, goOn = "run "+command, suggest("run %s to go on", command)
	}
	orBack := suggest(", or go back with %s", rollback)
	regions, items := strings.Join(f.Items, ", "), strings.Join(f.Items, "; ")

	switch f.Code {
	// A deployment and its records.
	case status.Destroying:
		return "a destroy has begun, so nothing is published or copied", "finish it with `cdk destroy`"
	case status.Drifted:
		return "it differs from the deployed configuration", "deploy it"
	case status.EventBridgeOff:
		return "EventBridge delivery is off, so uploads wait for the sweep, at " + f.Text,
			"turn on Amazon EventBridge in the bucket's properties"
	case status.BlobMountingOff:
		return "BLOB_MOUNTING is off, so a layer that images share is uploaded to each repository",
			"run `aws ecr put-account-setting --name BLOB_MOUNTING --value ENABLED`"
	case status.RecordUnreadable:
		return fmt.Sprintf("its record, %s, %s", f.Location, f.Unreadable.Problem), f.Unreadable.Fix
	case status.DroppedUnreadable:
		return "it is no longer configured, and its tags are not counted, since its record " + f.Unreadable.Problem, f.Unreadable.Fix
	case status.ImagesUnrecorded:
		return "it has images and no record, so any holds and blocks are not in force",
			"exempt restock- tags from retention rules, make its holds and blocks again, then run " + command
	case status.RecordLost:
		return lostRecord(f), "find out why, and " + cmp.Or(suggest("run %s, which writes it back", command), untilSweep)
	case status.LayerRecordLost:
		return lostRecord(f), "find out why, and run " + command + ", or " + untilSweep

	// A layer.
	case status.ZipRefused:
		return items, suggest("upload a corrected zip; after a change of settings, run %s", command)
	case status.KeysClash:
		return layer.ClashReason(f.Text, f.Location, f.Name), ""
	case status.LayerFailed:
		return f.Failure, "fix the cause; the sweep tries again, or run " + command
	case status.Retiring:
		return "its retirement is unfinished", "run " + command
	case status.LayerHeld:
		return words.WithReason("it was rolled back, and uploads are not published", f.Text), "upload a good zip, then run " + command
	case status.Unpublished:
		return "the upload with ETag " + f.Digest + " has not been published yet", waitOrRun
	case status.LayerBehind:
		return "not in place yet in " + regions, waitOrRun
	case status.SharesBehind:
		return "who may read its pointer is not as configured yet in " + regions, waitOrRun
	case status.GrantsBehind:
		return "who may use its versions is not as configured yet in " + regions, waitOrRun
	case status.StillShared:
		return "it was dropped, and is still shared in " + regions, "wait for the sweep; if this stays, read layer-publisher's log"
	case status.SettingsChanged:
		return "its settings have changed since the current version", "upload a zip, or run " + command
	case status.UsersUnknown:
		return "who runs a version that was rolled back is unknown in " + regions + ": " + f.Failure,
			"fix the cause, or have someone with the rights run " + command
	case status.NoZip:
		return "there is no zip yet", "upload one to " + f.Location

	// A repository.
	case status.Failed:
		if scheduled && (f.Problem.Has(problem.Unavailable) || f.Problem.Has(problem.Unreachable)) {
			return f.Failure, "if the host is down, wait for a sweep; else fix the cause and run " + command
		}
		return f.Failure, "fix the cause, then run " + command
	case status.Waiting:
		return f.Text, goOn
	case status.OnlyRequested:
		return "it has had only requests so far, and the next full run checks it", ""
	case status.FirstRun:
		return "its first run has not finished", waitOrRun
	case status.Overdue:
		return "no run has finished for two periods", logOrRun
	case status.CatchingUp:
		return "it is catching up", waitOrRun
	case status.RegionStuck:
		return "no run has finished there since home changed, over an hour ago", logOrRun
	case status.RegionUnserved:
		return f.Tag + " is " + words.Explain(f.Condition, f.Digest, f.Upstream), ""
	case status.RegionLeftOut:
		return f.Tag + " left out " + items, "run " + command
	case status.EncryptionDiffers:
		return f.Text, "ECR cannot change it: put mirror.repositories.kmsKey back, or get a new repository with another prefix or target"
	case status.Note:
		return f.Text, ""
	case status.BlockInForce:
		return words.WithReason(f.Digest+" is kept out since "+f.Since.UTC().Format(time.DateOnly), f.Text), ""
	case status.BlockUnfinished:
		return words.BlockUnfinished(f.Digest, f.Items), "run " + command + " to finish it"

	// A tag.
	case status.ServesBlocked:
		return "it still serves the blocked " + f.Digest, "run " + command + " again"
	case status.ServesRefused:
		return refusal("it still serves", f), "correct mirror.signers, or take it out with " + command + orBack
	case status.LostSignature:
		return f.Digest + ": " + words.LostSignature, "find out why, then accept it with " + command + orBack
	case status.RollbackCutShort:
		return "a rollback to " + f.Digest + " was cut short", waitOrRun + " again"
	case status.TagHeld:
		return rolledBack(f), "once upstream has a new image, run " + command + " to follow upstream again"
	case status.HeldFromBad:
		return rolledBack(f), "once upstream has a good image, run " + command
	case status.LeftOut:
		return "left out " + items + "; every run tries again", ""
	case status.NoAttestations:
		return "left out " + words.WithoutAttestations, ""
	case status.Moved:
		return moved(f, suggest("; %s undoes it", rollback))
	case status.TooYoung:
		return tooYoung(f) + suggest("; %s takes it now", command), ""
	case status.KeepsMoving:
		return tooYoung(f) + ", and the tag has moved faster than that since " + f.Since.UTC().Format(time.RFC3339),
			"lower its minAge" + suggest("; %s takes it now", command)
	case status.UpstreamRefused:
		return refusal("upstream has", f), "ask its publisher, or correct mirror.signers; it comes in once it has a good signature"
	case status.UpstreamUnsigned:
		return words.Explain(state.Unsigned, f.Digest, f.Upstream), fmt.Sprintf(words.AcceptUnsigned, command)
	case status.UpstreamBlocked:
		return upstreamBlocked(f), ""
	case status.PartBlocked:
		return partBlocked(f), suggest("wait for upstream's next image, or if that part is harmless, let it in with %s", command)
	case status.BlockLifted:
		return "its block was lifted", waitOrRun
	case status.UpstreamGone:
		return words.Explain(state.Gone, f.Digest, f.Upstream), "find a successor; a destroy keeps it unless mirror.onDestroy is delete"
	case status.NotFollowing:
		return words.Explain(f.Condition, f.Digest, f.Upstream), suggest("to follow it, run %s", command)
	}
	return string(f.Code), suggest("run %s", command)
}

// suggest puts a command into a phrase, and returns "" if there is no command.
func suggest(phrase, command string) string {
	if command == "" {
		return ""
	}
	return fmt.Sprintf(phrase, command)
}

func lostRecord(f status.Finding) string {
	return fmt.Sprintf("its record, %s, is missing or damaged; restock carries on from the second copy", f.Location)
}

func refusal(subject string, f status.Finding) string {
	return cmp.Or(f.Failure, fmt.Sprintf("%s %s, which has no good signature: found %s", subject, f.Upstream, f.Text))
}

func rolledBack(f status.Finding) string {
	if f.Digest == "" {
		return words.WithReason("it was rolled back to an image that has since been blocked, so it serves nothing", f.Text)
	}
	return words.WithReason("it was rolled back to "+f.Digest, f.Text)
}

// moved asks something of the reader only if the tag was not expected to move.
func moved(f status.Finding, undo string) (detail, do string) {
	detail = fmt.Sprintf("it followed upstream from %s to %s", f.Previous, f.Digest)
	if f.Repushed {
		return detail, "find out why" + undo
	}
	return detail + undo, ""
}

func tooYoung(f status.Finding) string {
	return words.Explain(state.Young, f.Digest, f.Upstream) + "; " + words.WaitsUntil(f.Until)
}

func partBlocked(f status.Finding) string {
	detail := fmt.Sprintf("upstream's %s is kept out, since it contains the blocked %s", f.Upstream, f.BlockedBy)
	if f.Previous != "" {
		detail += ", which was deleted with " + f.Previous
	}
	if f.Digest == "" {
		detail += "; the tag serves nothing"
	}
	return detail
}

func upstreamBlocked(f status.Finding) string {
	if f.Held {
		return cmp.Or(f.Upstream, "its last image") + " is blocked, and the tag stays held"
	}
	detail := words.Explain(state.Blocked, f.Digest, f.Upstream)
	if f.Digest == "" {
		detail += ", and serves nothing until then"
	}
	return detail
}
