package testbed

import (
	"errors"
	"net"
	"syscall"
	"testing"
)

// Without a reservation, the kernel would give some of these ports out again.
func TestAReservedAddressGoesToNoOtherServer(t *testing.T) {
	reserved := map[string]bool{}
	for range 200 {
		reserved[ReserveAddress(t)] = true
	}
	Equal(t, "distinct addresses", len(reserved), 200)
	for range 1000 {
		other := Must(net.Listen("tcp", "127.0.0.1:0"))(t)
		OK(t, other.Close())
		if reserved[other.Addr().String()] {
			t.Fatalf("another server was given %s", other.Addr())
		}
	}
}

func TestAReservedAddressRefusesUntilItsOwnerListens(t *testing.T) {
	addr := ReserveAddress(t)
	_, err := net.Dial("tcp", addr)
	Equal(t, "whether it was refused", errors.Is(err, syscall.ECONNREFUSED), true)

	owner := Must(net.Listen("tcp", addr))(t)
	defer owner.Close()
	OK(t, Must(net.Dial("tcp", addr))(t).Close())
}
