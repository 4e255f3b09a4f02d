package main

import (
	"fmt"

	"example.test/greeting"
)

func main() {
	fmt.Println(greeting.Text)
}
