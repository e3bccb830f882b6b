// Stack-lifecycle creates repositories at deploy, and empties and deletes them at destroy.
package main

import (
	"github.com/restock/restock/internal/function"
	"github.com/restock/restock/internal/lifecycle"
)

func main() { function.Start(lifecycle.New) }
