package gs

import (
	"encoding/json"
	"errors"
	"os"

	"github.com/fetch/fetch/internal/base/secret"
	"github.com/fetch/fetch/internal/wire/store"
	"github.com/fetch/fetch/schemes"
)

// account finds what the credentials file holds besides a way to get tokens: a project, and a key that signs.
type account struct {
	config     Config
	env        *schemes.Env
	isEmulated bool
}

// accountFile has those parts of a credentials file.
type accountFile struct {
	Project      string `json:"project_id"`
	QuotaProject string `json:"quota_project_id"`
	Email        string `json:"client_email"`
	PrivateKey   string `json:"private_key"`
}

// readFile reads the credentials file, and says where it came from. The file is zero if there is none.
func (a account) readFile() (file accountFile, login store.Login, err error) {
	source, path := "the bucket's credentials file", a.config.CredentialsFile
	switch {
	case a.config.Token != nil:
		return file, store.FromConfig, nil
	case a.config.Key != "":
		return parseAccount(a.config.keyText(), store.FromConfig)
	case a.env.NoAmbientCredentials:
		return file, login, nil
	case path == "":
		source, path = ambientFile()
	}
	if path == "" {
		return file, store.Login{Searched: "GOOGLE_APPLICATION_CREDENTIALS, or the file that `gcloud auth application-default login` writes"}, nil
	}
	login.Source = source
	text, err := secret.ReadFile(path)
	if err != nil {
		return file, login, login.Unusable(err)
	}
	return parseAccount(text, login)
}

func parseAccount(text []byte, login store.Login) (file accountFile, _ store.Login, err error) {
	if json.Unmarshal(text, &file) != nil {
		return accountFile{}, login, login.Unusable(errors.New("the file is not valid JSON"))
	}
	return file, login, nil
}

// ambientFile returns the path of the application default credentials, or "", and how errors call them.
func ambientFile() (source, path string) {
	if named := os.Getenv("GOOGLE_APPLICATION_CREDENTIALS"); named != "" {
		return "GOOGLE_APPLICATION_CREDENTIALS", named
	}
	return "gcloud's application default login", gcloudFile()
}
