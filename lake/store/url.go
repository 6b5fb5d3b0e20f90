package store

import (
	"path"
	"strings"

	"tarn/dataframe/fault"
)

func splitURL(url string) (scheme, authority, name string) {
	scheme, rest, _ := strings.Cut(url, ":")
	if rest, ok := strings.CutPrefix(rest, "//"); ok {
		authority, name, _ = strings.Cut(rest, "/")
		return scheme, authority, name
	}
	return scheme, "", rest
}

// normalURL gives one spelling to URLs that reach one object, if the URL stays in its container.
func normalURL(url string) (normal string, ok bool) {
	scheme, authority, name := splitURL(withoutSecrets(url))
	switch scheme = strings.ToLower(scheme); scheme {
	case "abfs", "wasb":
		scheme += "s"
	case "s3a", "s3n":
		scheme = "s3"
	}
	return scheme + "://" + strings.ToLower(authority) + strings.TrimSuffix(path.Clean("/"+name), "/"), !climbsOut(name)
}

// withoutSecrets drops a password and a signed query. A "?" with no "=" after it is a glob.
func withoutSecrets(url string) string {
	if before, query, _ := strings.Cut(url, "?"); strings.Contains(query, "=") && (strings.HasPrefix(strings.ToLower(url), "http") || strings.Contains(query, "sig=")) {
		url = before
	}
	scheme, authority, name := splitURL(url)
	if at := strings.LastIndex(authority, "@"); at >= 0 && strings.Contains(authority[:at], ":") {
		return scheme + "://" + authority[at+1:] + "/" + name
	}
	return url
}

// sameStore reports whether two paths are on one disk or in one container. Azure has two APIs to each.
func sameStore(a, b Path) bool {
	container := func(root string) string {
		normal, _ := normalURL(root)
		if rest, ok := strings.CutPrefix(normal, "wasbs:"); ok {
			normal = "abfss:" + rest
		}
		return strings.Replace(normal, ".blob.", ".dfs.", 1)
	}
	first, second := a.Store.URI("/"), b.Store.URI("/")
	return first == second || container(first) == container(second)
}

// IsSigned reports whether p is reached by a query or a password that its URI leaves out.
func (p Path) IsSigned() bool { return p.origin != nil && p.origin.signed }

// resolveURL prefers a mount to the real service.
func (r *Resolver) resolveURL(written string) (Path, error) {
	url := withoutSecrets(written)
	normal, ok := normalURL(url)
	if !ok {
		return Path{}, badPath("The path %q leads out of its container.", url)
	}
	if mounted, ok := r.mounted(url, normal); ok {
		return mounted, nil
	}
	scheme, authority, name := splitURL(url)
	at := Address{Scheme: strings.ToLower(scheme), Authority: strings.ToLower(authority), Name: path.Clean("/" + name), Written: written}
	settings := settingsOf(r.conf)
	for _, service := range r.services {
		if remote, err := service.Store(at, settings); remote != nil || err != nil {
			return Path{Store: remote, Name: at.Name, origin: &origin{resolver: r, written: url, signed: url != written}}, err
		}
	}
	container, _, _ := strings.Cut(authority, "@")
	return Path{}, fault.Analysis.New("PATH_NOT_FOUND",
		"No mount covers %s, and Tarn does not connect to %s services. Copy the files to a folder and add it to %s:\n\n%s",
		url, scheme, r.workspace.File(), mountLines(scheme+"://"+authority, path.Join("data", container)))
}
