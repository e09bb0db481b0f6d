package cli

// topic is a page of help that belongs to no command.
type topic struct{ name, text string }

func (h helpPages) topics() []topic {
	return []topic{{"config", h.build.insertName(configTopic)}, {"curl", h.build.insertName(curlTopic)}, {"exit-codes", exitCodesTopic}}
}

const configTopic = `Defaults are read from config.toml, in a folder with the command's name in the
user's config folder: ~/.config on Linux. --config FILE names another file, and
--no-config none. Keys are the flags' long names, and flags beat the file.

  retries = 8
  cache = "~/.cache/downloads"

  [hosts."https://api.example.org"]
  header = ["Authorization: Bearer ${API_TOKEN}"]
  connections = 2

A table applies to that scheme, host and port alone, on every hop. It takes
header, user, user-agent, connections, proxy, cacert, cert, key, insecure and
legacy-tls. $NAME and ${NAME} are variables, and $$ is a dollar. What destroys
(--delete, --move) or describes one run (-o, -r) cannot be a default.
`

const curlTopic = `A flag of curl or wget is ignored if it asks for what is done anyway, and
works if it has an equal. Any other is an error that says what to write.

  curl -fsSL URL | sh       fetch cat URL | sh
  curl -fLO URL             fetch URL
  wget -O FILE URL          fetch -o FILE URL
  curl -I URL               fetch stat --headers URL
  curl -T FILE URL          fetch put FILE URL

Where both have a letter, it is ours: -d is a folder, -i a list, -o the file to
save and -r recursion. Nothing is sent by POST, and no site is crawled.
`

const exitCodesTopic = `Exit codes:
  0 done   1 other   2 usage   3 local I/O   4 network   5 TLS   6 login
  7 refused   8 server error   9 not found   10 integrity   130 interrupted
`
