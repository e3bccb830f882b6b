package layer_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ssm"
	"github.com/aws/aws-sdk-go-v2/service/ssm/types"

	"github.com/restock/restock/internal/config"
	"github.com/restock/restock/internal/sandbox/cloud"
	"github.com/restock/restock/internal/service"
	"github.com/restock/restock/internal/state"
	"github.com/restock/restock/internal/test/fault"
	. "github.com/restock/restock/internal/test/testbed"
)

const (
	alice, bob = "111122223333", "444455556666"
	org        = "o-a1b2c3d4e5"
	member     = "777788889999." + org
	stranger   = "999900001111.o-zzzzzzzzzz"

	sharedInBoth = "layers: {defaults: {regions: " + west + ", sharePointer: true, shareWith: ['" + alice + "', " + org + "]}}"
)

func expectReaders(w *World, region string, want ...string) {
	w.T.Helper()
	Equal(w.T, "the readers in "+region, w.Readers(region, "a", alice, bob, member, stranger), want)
}

func recordFormat(w *World) int {
	return Must(state.Load[state.Layer](w.T.Context(), w.Work(), state.LayerKey("a")))(w.T).Record.Version
}

func TestThePointersReadersFollowTheConfiguration(t *testing.T) {
	Run(t, func(t *testing.T, w *World) {
		w.Deploy("layers: {defaults: {regions: %s, shareWith: '%s'}}", west, alice)
		w.Upload(key, zipA)
		Equal(t, "calls about policies without the key", Count(w.Calls(), "ResourcePolic"), 0)
		for _, step := range []struct {
			defaults   string
			home, west []string
		}{
			{"regions: us-west-2, sharePointer: true, shareWith: ['111122223333', '444455556666', o-a1b2c3d4e5]", []string{alice, bob, member}, []string{alice, bob, member}},
			{"regions: us-west-2, sharePointer: true, shareWith: '444455556666'", []string{bob}, []string{bob}},
			{"sharePointer: true, shareWith: o-a1b2c3d4e5", []string{member}, nil},
			{"regions: us-west-2, shareWith: o-a1b2c3d4e5", nil, nil},
		} {
			w.Deploy("layers: {defaults: {%s}}", step.defaults)
			expectReaders(w, Home, step.home...)
			expectReaders(w, west, step.west...)
			Equal(t, "whether an older restock refuses the record", recordFormat(w) > 1, step.home != nil)
			Equal(t, "what needs attention", w.Status().Attention, nil)
			w.Calls()
			w.Sweep()
			expectOnlyBookkeeping(w, w.Calls())
		}
		expect(w, Home, 1, 1)
		Equal(t, "events", len(w.Emitted("Layer Published")), 2)
		Equal(t, "shares", w.Held("parameter share"), nil)
		w.Upload(key, zipB) // to a parameter that is still Advanced
		expect(w, Home, 2, 1, 2)

		// The way back to the Standard tier.
		Must(w.SSM(Home).DeleteParameter(t.Context(), &ssm.DeleteParameterInput{Name: new("/restock/layers/a")}))(t)
		w.Sweep()
		expect(w, Home, 2, 1, 2)
		w.Calls()
		w.Sweep()
		Equal(t, "regions whose policies are still read", Count(w.Calls(), "GetResourcePolicies"), 1)
	})
}

func TestTheSweepRepairsAShare(t *testing.T) {
	arn := PointerARN(west, "a")
	deleteParameter := func(w *World) {
		Must(w.SSM(west).DeleteParameter(w.T.Context(), &ssm.DeleteParameterInput{Name: new("/restock/layers/a")}))(w.T)
	}
	edit := func(old, replacement string) func(*World) {
		return func(w *World) {
			w.EditPolicy(west, "a", func(policy string) string { return strings.Replace(policy, old, replacement, 1) })
		}
	}
	for name, damage := range map[string]func(*World){
		"another account":     edit(alice, bob),
		"made public":         edit(`"Condition":{"StringEquals":{"aws:PrincipalOrgID":["`+org+`"]}},`, ""),
		"a deleted parameter": deleteParameter,
		"a Standard parameter in its place": func(w *World) {
			value := w.Pointer(west, "a")
			deleteParameter(w)
			Must(w.SSM(west).PutParameter(w.T.Context(), &ssm.PutParameterInput{Name: new("/restock/layers/a"), Value: &value, Type: types.ParameterTypeString}))(w.T)
		},
		"a deleted policy": func(w *World) {
			p := Must(w.SSM(west).GetResourcePolicies(w.T.Context(), &ssm.GetResourcePoliciesInput{ResourceArn: arn}))(w.T).Policies[0]
			Must(w.SSM(west).DeleteResourcePolicy(w.T.Context(), &ssm.DeleteResourcePolicyInput{ResourceArn: arn, PolicyId: p.PolicyId, PolicyHash: p.PolicyHash}))(w.T)
		},
	} {
		t.Run(name, func(t *testing.T) {
			Run(t, func(t *testing.T, w *World) {
				w.Deploy(sharedInBoth)
				w.Upload(key, zipA)
				damage(w)
				if got := w.Readers(west, "a", alice, stranger); len(got) == 1 {
					t.Fatalf("the readers are still %v", got)
				}
				w.Sweep()
				expectReaders(w, west, alice, member)
				expect(w, west, 1, 1)
			})
		})
	}
}

func TestWhatOthersAddedToAPointerStays(t *testing.T) {
	Run(t, func(_ *testing.T, w *World) {
		w.Deploy(sharedInBoth)
		w.Upload(key, zipA)
		for _, region := range []string{Home, west} {
			w.EditPolicy(region, "a", func(policy string) string {
				return strings.Replace(policy, "[", "["+ReadStatement(region, "a", "theirs", bob)+",", 1)
			})
		}
		w.Upload(key, zipB)
		w.Sweep()
		expectReaders(w, Home, alice, bob, member)
		expectReaders(w, west, alice, bob, member)
		w.Deploy("")
		expectReaders(w, Home, bob)
		expectReaders(w, west, bob)
	})
}

func TestAFailingPublishProlongsNobodysAccess(t *testing.T) {
	Run(t, func(_ *testing.T, w *World) {
		w.Deploy(sharedInBoth)
		w.Upload(key, zipA)
		w.Inject(OnOperation("PublishLayerVersion", cloud.ErrDenied))
		w.Upload(key, zipB)
		w.Deploy("layers: {defaults: {sharePointer: true, shareWith: ['%s', '%s']}}", alice, bob)
		expectReaders(w, Home, alice) // bob may not use the version that it names
		expectReaders(w, west)
	})
}

func TestStatusShowsAShareThatIsNotInPlace(t *testing.T) {
	Run(t, func(t *testing.T, w *World) {
		r := newRig(w, "shareWith: '"+alice+"'")
		w.Put(key, zipA)
		r.invoke(uploaded, fault.Fault{})
		r.reconfigure("sharePointer: true, shareWith: '" + alice + "'")
		Contains(t, w.Status().Attention, "pending who may read its pointer is not as configured yet in "+Home)
		w.Inject(OnOperation("PutResourcePolicy", cloud.ErrDenied))
		r.invoke(uploaded, fault.Fault{})
		Contains(t, w.Status().Attention, "failing the share of a in "+Home, "not authorized")
		w.Intercept(nil)
		r.finish()
		Equal(t, "its state", w.Status().Layers[0].State, "ok")
		expectReaders(w, Home, alice)
	})
}

func TestADroppedLayerIsNoLongerShared(t *testing.T) {
	Run(t, func(t *testing.T, w *World) {
		w.Deploy("layers: {named: {a: {key: builds/a.zip, sharePointer: true, shareWith: '%s'}}}", alice)
		w.Upload("builds/a.zip", zipA)
		expectReaders(w, Home, alice)
		w.Deploy("layers: {defaults: {regions: %s}}", west)
		expectReaders(w, Home)
		expect(w, Home, 1, 1)
		expect(w, west, 0)
		Equal(t, "the version's grants", statements(w, Home, 1), nil)
	})
}

func TestRetiringEndsTheShare(t *testing.T) {
	Run(t, func(t *testing.T, w *World) {
		w.Deploy(sharedInBoth)
		w.Upload(key, zipA)
		preview := Must(w.Deployment().Retire(t.Context(), "a", service.RetireOptions{}))(t)
		Contains(t, preview.Parts, "pointer share /restock/layers/a "+Home, "pointer share /restock/layers/a "+west)
		expectReaders(w, west, alice, member)
		w.Calls()
		retire(w, forReal)
		Equal(t, "policies deleted", Count(w.Calls(), "DeleteResourcePolicy"), 2)
		w.Sweep()
		Equal(t, "what is left", w.Held("parameter", "parameter share"), nil)
		Equal(t, "the record's format", recordFormat(w), 1)
		w.Upload(key, zipB)
		expectReaders(w, west, alice, member)
	})
}

func TestTheMostReadersFitWithTheLongestNames(t *testing.T) {
	const region = "ap-southeast-1"
	readers := []string{"o-" + strings.Repeat("a", 32)}
	for i := range config.MaxPointerReaders - 3 {
		readers = append(readers, fmt.Sprintf("'1000000000%02d'", i))
	}
	Run(t, func(t *testing.T, w *World) {
		name := strings.Repeat("n", config.MaxName)
		w.Stack = w.NewStack(name, nil)
		w.Deploy("name: %s\nlayers: {defaults: {regions: %s, sharePointer: true, shareWith: [%s]}}", name, region, strings.Join(readers, ", "))
		w.Upload("layers/"+strings.Repeat("l", config.MaxLayerName)+".zip", zipA)
		Equal(t, "shares", len(w.Held("parameter share")), 2)
	})
}

func (r *rig) reconfigure(defaults string) {
	OK(r.T, r.Stack.Stage(Config(r.T, "layers: {bucket: theirs, defaults: {%s}}", defaults)))
	OK(r.T, r.Stack.Send(r.T.Context(), "Update"))
}

// The configuration changes again before any run has made up for the fault.
func TestEveryCallOfAShareCanFailAndLeavesNoAccess(t *testing.T) {
	Slow(t)
	const off, toAlice, toBob = "shareWith: '" + alice + "'", "sharePointer: true, shareWith: '" + alice + "'", "sharePointer: true, shareWith: '" + bob + "'"
	for name, c := range map[string]struct {
		before, during, after string
		want                  []string
	}{
		"on, then off":  {off, toAlice, off, nil},
		"on, then more": {off, toAlice, toBob, []string{bob}},
		"off, then on":  {toAlice, off, toAlice, []string{alice}},
		"there, back":   {toAlice, toBob, toAlice, []string{alice}},
	} {
		attempt := func(t *testing.T, m fault.Fault) (requests int) {
			Run(t, func(t *testing.T, w *World) {
				r := newRig(w, c.before)
				w.Put(key, zipA)
				r.invoke(uploaded, fault.Fault{})
				r.reconfigure(c.during)
				requests = r.invoke(uploaded, m)
				if m.At != 0 {
					Equal(t, "how often the fault fired", r.fired.Faults[m.Kind].Load(), 1)
				}
				r.reconfigure(c.after)
				r.invoke(uploaded, fault.Fault{})
				r.finish()
				expectReaders(w, Home, c.want...)
				Equal(t, "policies", len(w.Held("parameter share")), len(c.want))
				expect(w, Home, 1, 1)
			})
			return requests
		}
		for at := attempt(t, fault.Fault{}); at > 0; at-- {
			for _, kind := range []fault.Kind{fault.Lost, fault.ReplyLost, fault.LandsLate} {
				for _, dies := range []bool{true, false} {
					m := fault.Fault{At: at, Kind: kind, Dies: dies}
					t.Run(fmt.Sprintf("%s %+v", name, m), func(t *testing.T) { attempt(t, m) })
				}
			}
		}
	}
}

func TestAnUnreadableBucketProlongsNoAccess(t *testing.T) {
	Run(t, func(_ *testing.T, w *World) {
		w.Deploy("layers: {defaults: {sharePointer: true, shareWith: ['%s', '%s']}}", alice, bob)
		w.Upload(key, zipA)
		w.Inject(func(c cloud.Call) error {
			if strings.Contains(c.Resource, w.Stack.Properties.Bucket) {
				return cloud.ErrDenied
			}
			return nil
		})
		w.Deploy("layers: {defaults: {sharePointer: true, shareWith: '%s'}}", bob)
		expectReaders(w, Home, bob)
	})
}
