package view

import (
	"bytes"
	"fmt"

	"go.yaml.in/yaml/v3"

	"github.com/restock/restock/internal/service"
)

const admissionHeader = `# Made by restock admission. To apply it, and remove what an earlier output had and this one lacks:
#   kubectl apply -f FILE --prune -l %[1]s \
#     --prune-allowlist %[2]s/MutatingAdmissionPolicy \
#     --prune-allowlist %[2]s/MutatingAdmissionPolicyBinding
# To remove it:
#   kubectl delete mutatingadmissionpolicybindings,mutatingadmissionpolicies -l %[1]s
`

// remindOfAdmission follows a change after which earlier policies would send Pods to the wrong place.
func (p *Printer) remindOfAdmission() {
	p.logf("If a cluster has the policies from %s, generate and apply them again.", p.Target.Command("admission"))
}

// Admission prints the policies and their bindings, as YAML documents or as a JSON List.
func (p *Printer) Admission(a service.Admission) error {
	if a.Repositories == 0 {
		p.logf("warning: the mirror has no images yet, so this policy changes no Pod")
	}
	if p.JSON {
		return p.printJSON(map[string]any{"apiVersion": "v1", "kind": "List", "items": a.Objects})
	}
	var out bytes.Buffer
	fmt.Fprintf(&out, admissionHeader, a.Selector, a.Objects[0]["apiVersion"])
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	for _, object := range a.Objects {
		if err := encoder.Encode(object); err != nil {
			return err
		}
	}
	if err := encoder.Close(); err != nil {
		return err
	}
	_, err := out.WriteTo(p.Stdout)
	return err
}
