//go:build deploy

package e2e

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/restock/restock/internal/sandbox/sample"
	. "github.com/restock/restock/internal/test/testbed"
)

func (m *miniStack) rollout(t *testing.T) {
	user, project := newShell(t, m.env...).withRestock(), &shell{t, Must(root())(t), isolated(m.env...)}
	user.write("restock.yaml", "name: rolled\narchitecture: "+m.architecture+"\n")
	config := "CONFIG=" + filepath.Join(user.dir, "restock.yaml")
	project.run("make", "deploy", config)
	publish := func(word string) string {
		user.write("greeting.zip", string(sample.Python("WORD = '"+word+"'\n")))
		return user.run("restock", "publish", "greeting", "greeting.zip")
	}
	invoke := func(function string) string {
		user.run("aws", "lambda", "invoke", "--function-name", function, "reply.json")
		return strings.Trim(user.run("cat", "reply.json"), `"`)
	}
	user.write("app.zip", string(sample.Zip(sample.File{Name: "app.py", Body: "import greeting\ndef handle(event, context): return greeting.WORD\n"})))
	user.run("aws", "lambda", "create-function", "--function-name", "greeter", "--runtime", "python3.13", "--handler", "app.handle",
		"--role", "arn:aws:iam::000000000000:role/greeter", "--zip-file", "fileb://app.zip", "--layers", publish("good"))
	user.run("aws", "lambda", "wait", "function-active-v2", "--function-name", "greeter")

	user.run("aws", "lambda", "publish-version", "--function-name", "greeter")
	user.run("aws", "lambda", "create-alias", "--function-name", "greeter", "--name", "live", "--function-version", "1")

	publish("bad")
	Equal(t, "the reply before a rollout", invoke("greeter"), "good")
	user.run("restock", "rollout", "greeting", "--alias", "live", "--apply")
	Equal(t, "the reply after it", invoke("greeter"), "bad")
	Equal(t, "the alias's", invoke("greeter:live"), "bad")
	Contains(t, user.run("restock", "rollback", "greeting"), "greeter")
	user.run("restock", "rollout", "greeting", "--alias", "live", "--apply")
	Equal(t, "the reply after a rollback and a rollout", invoke("greeter"), "good")
	Equal(t, "the alias's", invoke("greeter:live"), "good")
	project.run("make", "destroy", config)
}
