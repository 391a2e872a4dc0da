// Package guest is PID 1 of a sandbox. It serves the operations of package wire on its stdin and
// stdout, reaps orphans, and exits when the pipe closes, which ends every process in the sandbox.
//
// Commands run as the guest's own user. What keeps them from the pipe is that the guest is not
// dumpable; what keeps them from killing it is that it is PID 1 and catches every signal.
//
// In a pod, PID 1 has no pipe of its own. It waits for a relay, started by exec, to pass it one.
// The pipe ends with the relay, which therefore runs in another container, where no command can kill it.
package guest
