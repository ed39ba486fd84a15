//go:build integration

package admin_test

import (
	"bufio"
	"encoding/json"
	"os"
	"os/exec"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise/internal/testutil/monitortest"
)

// A browser is one page of headless Chromium. It is driven by the DevTools protocol over
// two pipes, which needs neither a port nor a module in our users' go.sum.
type browser struct {
	t        *testing.T
	commands *os.File
	replies  *os.File
	reader   *bufio.Reader
	lastID   int
	session  string
	// requests holds every URL that the page asked for. complaints holds its exceptions,
	// and what the content security policy stopped.
	requests, complaints []string
}

type params map[string]any

func openBrowser(t *testing.T) *browser {
	commandsOut, commands, err := os.Pipe()
	require.NoError(t, err)
	replies, repliesIn, err := os.Pipe()
	require.NoError(t, err)
	command := exec.Command("chromium", "--headless", "--remote-debugging-pipe", "--user-data-dir="+t.TempDir(),
		"--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update",
		"--disable-sync", "--disable-extensions", "--no-proxy-server", "--hide-scrollbars",
		"--host-resolver-rules=MAP *.example 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
	if os.Geteuid() == 0 {
		command.Args = append(command.Args, "--no-sandbox") // Root cannot start it otherwise.
	}
	command.ExtraFiles, command.SysProcAttr = []*os.File{commandsOut, repliesIn}, &syscall.SysProcAttr{Setpgid: true}
	require.NoError(t, command.Start(), "this test needs Chromium")
	t.Cleanup(func() {
		_ = syscall.Kill(-command.Process.Pid, syscall.SIGKILL)
		_, _, _ = command.Wait(), commands.Close(), replies.Close()
	})
	require.NoError(t, commandsOut.Close())
	require.NoError(t, repliesIn.Close())

	b := &browser{t: t, commands: commands, replies: replies, reader: bufio.NewReader(replies)}
	target := b.call("Target.createTarget", params{"url": "about:blank"}).TargetID
	b.session = b.call("Target.attachToTarget", params{"targetId": target, "flatten": true}).SessionID
	for _, domain := range []string{"Runtime", "Network", "Log"} {
		b.call(domain+".enable", params{})
	}
	b.resize(1280, 900)
	return b
}

// A reply has the fields that we read of any command's result.
type reply struct {
	TargetID, SessionID string
	Data                []byte
	Result              struct{ Value json.RawMessage }
	ExceptionDetails    json.RawMessage
}

func (b *browser) call(method string, arguments params) reply {
	b.t.Helper()
	b.lastID++
	command := params{"id": b.lastID, "method": method, "params": arguments}
	if b.session != "" {
		command["sessionId"] = b.session
	}
	encoded, err := json.Marshal(command)
	require.NoError(b.t, err)
	_, err = b.commands.Write(append(encoded, 0))
	require.NoError(b.t, err)
	require.NoError(b.t, b.replies.SetReadDeadline(time.Now().Add(2*time.Minute)))
	for {
		text, err := b.reader.ReadBytes(0)
		require.NoError(b.t, err, method)
		var message struct {
			ID     int
			Method string
			Result reply
			Error  json.RawMessage
			Params struct {
				Request struct{ URL string }
				Entry   struct{ Source string }
			}
		}
		require.NoError(b.t, json.Unmarshal(text[:len(text)-1], &message))
		switch {
		case message.ID == b.lastID:
			require.Empty(b.t, string(message.Error), method)
			return message.Result
		case message.Method == "Network.requestWillBeSent":
			b.requests = append(b.requests, message.Params.Request.URL)
		case message.Method == "Runtime.exceptionThrown", message.Method == "Log.entryAdded" && message.Params.Entry.Source != "network":
			b.complaints = append(b.complaints, string(text))
		}
	}
}

func evaluate[T any](b *browser, expression string) (value T) {
	b.t.Helper()
	result := b.call("Runtime.evaluate", params{"expression": expression, "returnByValue": true, "awaitPromise": true})
	require.Empty(b.t, string(result.ExceptionDetails), expression)
	require.NoError(b.t, json.Unmarshal(result.Result.Value, &value), expression)
	return value
}

// texts returns what the elements that match a selector say.
func (b *browser) texts(selector string) []string {
	b.t.Helper()
	return evaluate[[]string](b, "[...document.querySelectorAll(`"+selector+"`)].map((element) => element.textContent.trim())")
}

// await waits until an element that matches the selector says something that matches the pattern.
func (b *browser) await(selector, pattern string) {
	b.t.Helper()
	monitortest.Await(b.t, selector+" to match "+pattern, func() bool {
		require.Empty(b.t, b.complaints)
		return evaluate[bool](b, "[...document.querySelectorAll(`"+selector+"`)].some((element) => /"+pattern+"/.test(element.textContent.trim()))")
	})
}

func (b *browser) visit(url string) { b.call("Page.navigate", params{"url": url}) }

func (b *browser) resize(width, height int) {
	b.call("Emulation.setDeviceMetricsOverride", params{"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false})
}

func (b *browser) prefer(scheme string) {
	b.call("Emulation.setEmulatedMedia", params{"features": []params{{"name": "prefers-color-scheme", "value": scheme}}})
}

func (b *browser) press(key string) {
	event := params{"type": "keyDown", "key": key, "windowsVirtualKeyCode": map[string]int{"Tab": 9, "Enter": 13, "Escape": 27, "ArrowDown": 40}[key]}
	if key == "Enter" {
		event["text"] = "\r"
	}
	b.call("Input.dispatchKeyEvent", event)
	event["type"] = "keyUp"
	b.call("Input.dispatchKeyEvent", event)
}

// tabTo presses Tab until the focus is on an element that matches the selector.
func (b *browser) tabTo(selector string) {
	b.t.Helper()
	for presses := 0; !evaluate[bool](b, "document.activeElement.matches(`"+selector+"`)"); presses++ {
		require.Less(b.t, presses, 50, "Tab does not reach %s", selector)
		b.press("Tab")
	}
}

// screenshot saves the whole page.
func (b *browser) screenshot(path string) {
	size := evaluate[[2]int](b, "[innerWidth, document.documentElement.scrollHeight]")
	picture := b.call("Page.captureScreenshot", params{
		"captureBeyondViewport": true, "clip": params{"x": 0, "y": 0, "width": size[0], "height": size[1], "scale": 1},
	})
	require.NoError(b.t, os.WriteFile(path, picture.Data, 0o600))
}
