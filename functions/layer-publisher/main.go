// Layer-publisher turns zips in S3 into Lambda layer versions.
package main

import (
	"github.com/restock/restock/internal/function"
	"github.com/restock/restock/internal/layer"
)

func main() { function.Start(layer.New) }
