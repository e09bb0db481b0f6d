// Package schedule runs tasks in parallel, taking their hosts round-robin.
//
// It may assume that every task ends.
package schedule

import (
	"sync"

	"github.com/fetch/fetch/internal/base/openfiles"
)

const (
	// maxWaiting is how far a batch is read ahead, to find work for idle hosts.
	maxWaiting = 8192
	// A small file that is done makes room for this many more.
	widening = 8
	// With manyTasks running, a process will soon have more files open than it has had room for.
	manyTasks = 20
)

// Task transfers one file, and reports whether it was a small one.
type Task func() (small bool)

// Scheduler runs tasks.
//
// Small files are bound by round trips, so many should be in flight; large ones
// would only share the bandwidth, and all finish late. So each host's window
// starts narrow, and widens as small files complete.
type Scheduler struct {
	limit, floor int
	capacity     func(host string) int

	// mu guards the rest, and every host.
	mu               sync.Mutex
	changed          sync.Cond
	hosts            map[string]*host
	ready            []*host // those that can start a task
	waiting, running int
}

type host struct {
	name            string
	queue           []Task
	running, window int
	isReady         bool
}

// New returns a scheduler that runs up to limit tasks at once. Each host starts
// with up to floor of them, and never has more than its capacity.
func New(limit, floor int, capacity func(host string) int) *Scheduler {
	s := &Scheduler{limit: limit, floor: floor, capacity: capacity, hosts: map[string]*host{}}
	s.changed.L = &s.mu
	return s
}

// Submit queues a task. It waits while too many are queued.
func (s *Scheduler) Submit(name string, task Task) { s.submit(name, task, 0) }

// SubmitSmall is Submit for a task that is known to be small. It widens its host's window at once, to make room for itself.
func (s *Scheduler) SubmitSmall(name string, task func()) {
	s.submit(name, func() bool { task(); return true }, 1)
}

func (s *Scheduler) submit(name string, task Task, room int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.waiting >= maxWaiting {
		s.changed.Wait()
	}
	h := s.hosts[name]
	if h == nil {
		h = &host{name: name, window: s.floor}
		s.hosts[name] = h
	}
	h.queue, h.window = append(h.queue, task), min(h.window+room, max(s.limit, s.floor))
	s.waiting++
	s.offer(h)
	s.startWorkers()
}

// IsBackedUp reports that the queue is nearly full, as it stays while tasks are submitted faster than they end.
func (s *Scheduler) IsBackedUp() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.waiting >= maxWaiting*3/4
}

// Wait returns once every task has ended.
func (s *Scheduler) Wait() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.waiting+s.running > 0 {
		s.changed.Wait()
	}
}

// offer adds h to the hosts that are ready, if it has a task and room for it.
func (s *Scheduler) offer(h *host) {
	if isWaiting := !h.isReady && len(h.queue) > 0; isWaiting && h.running < min(h.window, s.capacity(h.name)) {
		h.isReady, s.ready = true, append(s.ready, h)
	}
}

func (s *Scheduler) take() (*host, Task) {
	if len(s.ready) == 0 || s.running >= s.limit {
		return nil, nil
	}
	h := s.ready[0]
	task := h.queue[0]
	h.queue[0] = nil
	s.ready, h.queue, h.isReady = s.ready[1:], h.queue[1:], false
	h.running++
	if s.running++; s.running == manyTasks {
		openfiles.ExpectMany()
	}
	s.waiting--
	if s.waiting == maxWaiting*7/8 {
		s.changed.Broadcast()
	}
	s.offer(h)
	return h, task
}

func (s *Scheduler) startWorkers() {
	for h, task := s.take(); task != nil; h, task = s.take() {
		go s.work(h, task)
	}
}

// work goes on to further tasks, which saves growing a new stack for each.
func (s *Scheduler) work(h *host, task Task) {
	for task != nil {
		small := task()
		s.mu.Lock()
		s.finish(h, small)
		h, task = s.take()
		s.startWorkers()
		if s.running == 0 {
			s.changed.Broadcast()
		}
		s.mu.Unlock()
	}
}

func (s *Scheduler) finish(h *host, small bool) {
	h.running--
	s.running--
	if small {
		h.window = min(h.window+widening, s.limit)
	} else {
		h.window = max(h.window-1, s.floor)
	}
	if h.running == 0 && len(h.queue) == 0 {
		delete(s.hosts, h.name)
	}
	s.offer(h)
}
