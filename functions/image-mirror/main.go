// Image-mirror copies upstream images into ECR.
package main

import (
	"github.com/restock/restock/internal/function"
	"github.com/restock/restock/internal/mirror"
)

func main() { function.Start(mirror.NewFunction) }
