package secret

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
)

// FingerprintKeyVariable lets several machines share the key of their fingerprints.
const FingerprintKeyVariable = "BENCH_FINGERPRINT_KEY"

const shortestKey = 20

// CheckFingerprintKey refuses a key that could itself be guessed from a fingerprint.
func CheckFingerprintKey() error {
	if key := strings.TrimSpace(os.Getenv(FingerprintKeyVariable)); key != "" && len(key) < shortestKey {
		return fmt.Errorf("%s must have at least %d random characters; make it with: openssl rand -hex 16", FingerprintKeyVariable, shortestKey)
	}
	return nil
}

// Fingerprint returns KEY-DIGEST, where KEY tells which key made it. That key is in no run,
// so whoever holds a run cannot test a guess against the digest.
func Fingerprint(texts ...string) string {
	key := strings.TrimSpace(os.Getenv(FingerprintKeyVariable))
	if key == "" {
		key = machineKey()
	}
	digest := func(texts ...string) []byte {
		mac := hmac.New(sha256.New, []byte(key))
		fmt.Fprintf(mac, "%q", texts)
		return mac.Sum(nil)
	}
	return fmt.Sprintf("%.4x-%.6x", digest(), digest(texts...))
}

// Comparable reports whether one key made both fingerprints.
func Comparable(one, other string) bool {
	key, _, _ := strings.Cut(one, "-")
	return strings.HasPrefix(other, key+"-")
}

// MachineID is this user's on this machine, whatever name a network gives it.
func MachineID() string { return fmt.Sprintf("%.12x", sha256.Sum256([]byte("machine "+machineKey()))) }

// machineKey is made at its first use. Where it cannot be kept, it serves this process alone.
var machineKey = sync.OnceValue(func() string {
	fresh := rand.Text()
	dir, err := os.UserConfigDir()
	if err != nil {
		return fresh
	}
	path := filepath.Join(dir, "servebench", "fingerprint-key")
	if _, err := os.Stat(path); err != nil {
		// A link is whole at once and replaces nothing, so processes that start together agree.
		draft := fmt.Sprint(path, ".", os.Getpid())
		if os.MkdirAll(filepath.Dir(path), 0o700) == nil && os.WriteFile(draft, []byte(fresh+"\n"), 0o600) == nil {
			_ = os.Link(draft, path)
		}
		_ = os.Remove(draft)
	}
	stored, _ := os.ReadFile(path)
	if key := strings.TrimSpace(string(stored)); len(key) >= shortestKey {
		return key
	}
	return fresh
})

// Fingerprints has one for each key and name, such as "deploy.env.TOKEN" and "deploy.args --api-key". It is never nil.
func Fingerprints(values []Value) map[string]string {
	texts := map[string][]string{}
	for _, value := range values {
		label := value.Key
		if value.Name != "" && !strings.HasSuffix(label, "."+value.Name) {
			label += " " + value.Name
		}
		texts[label] = append(texts[label], value.Text)
	}
	prints := map[string]string{}
	for label, all := range texts {
		prints[label] = Fingerprint(append(all, label)...)
	}
	return prints
}
