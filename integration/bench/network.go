//go:build linux

package main

import (
	"cmp"
	"fmt"
	"net"
	"os"
	"os/exec"
	"slices"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	scratchVariable = "FETCH_BENCH_SCRATCH"

	// A packet to farAddress comes back after oneWay, with its addresses swapped.
	farAddress = "127.1.0.2"
	oneWay     = 10 * time.Millisecond
	mtu        = 9000
)

func inNamespace() bool { return os.Getenv(scratchVariable) != "" }

func enterNamespace(scratch string) error {
	self := exec.Command("/proc/self/exe", os.Args[1:]...)
	self.Env, self.Stdout, self.Stderr = append(os.Environ(), scratchVariable+"="+scratch), os.Stdout, os.Stderr
	self.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET}
	return self.Run()
}

// startNetwork makes the far network from a TUN device, since kernels may lack netem.
func startNetwork() error {
	interfaces, err := net.Interfaces()
	isUp := func(i net.Interface) bool { return i.Flags&net.FlagUp != 0 }
	if err != nil || slices.ContainsFunc(interfaces, isUp) {
		return cmp.Or(err, fmt.Errorf("refusing to change a network that is in use; unset %s", scratchVariable))
	}
	tun, err := unix.Open("/dev/net/tun", unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		return fmt.Errorf("opening /dev/net/tun: %w", err)
	}
	request, err := unix.NewIfreq("far")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_TUN | unix.IFF_NO_PI)
	if err := unix.IoctlIfreq(tun, unix.TUNSETIFF, request); err != nil {
		return err
	}
	output, err := exec.Command("sh", "-ec", fmt.Sprintf(`
ip link set lo up
ip address del 127.0.0.1/8 dev lo
ip address add 127.0.0.1/24 dev lo
echo 1 > /proc/sys/net/ipv4/conf/far/route_localnet
ip address add 127.1.0.1/24 dev far scope link
ip link set far mtu %d txqueuelen 10000 up`, mtu)).CombinedOutput()
	if err != nil {
		return fmt.Errorf("%w: %s", err, output)
	}
	go reflect(tun)
	return nil
}

type packet struct {
	data   [mtu]byte
	length int
	due    time.Time
}

func reflect(tun int) {
	pool := sync.Pool{New: func() any { return new(packet) }}
	delayed := make(chan *packet, 1<<16)
	defer close(delayed)
	go func() {
		for p := range delayed {
			time.Sleep(time.Until(p.due))
			_, _ = unix.Write(tun, p.data[:p.length]) // TCP copes with a lost packet
			pool.Put(p)
		}
	}()
	for {
		p := pool.Get().(*packet)
		n, err := unix.Read(tun, p.data[:])
		if err != nil && err != unix.EINTR {
			return
		}
		// Swapping the IPv4 addresses leaves every checksum valid.
		isIPv4 := n >= 20 && p.data[0]>>4 == 4
		if isIPv4 {
			source, destination := (*[4]byte)(p.data[12:]), (*[4]byte)(p.data[16:])
			*source, *destination = *destination, *source
			p.length, p.due = n, time.Now().Add(oneWay)
			delayed <- p
		}
	}
}
