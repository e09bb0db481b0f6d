package az

import "testing"

func TestTheAddressInAConnectionString(t *testing.T) {
	for text, want := range map[string]string{
		"AccountName=me": "https://me.blob.core.windows.net/",
		"DefaultEndpointsProtocol=https;AccountName=me;AccountKey=a2V5;EndpointSuffix=core.windows.net": "https://me.blob.core.windows.net/",
		"DefaultEndpointsProtocol=http;AccountName=me;EndpointSuffix=core.chinacloudapi.cn":             "http://me.blob.core.chinacloudapi.cn/",
		"AccountName=me;QueueEndpoint=https://queue.example;BlobEndpoint=https://blob.example/":         "https://blob.example/",
		"UseDevelopmentStorage=true;":                                                 "http://127.0.0.1:10000/devstoreaccount1",
		"UseDevelopmentStorage=true;DevelopmentStorageProxyUri=http://azurite":        "http://azurite:10000/devstoreaccount1",
		"UseDevelopmentStorage=true;DevelopmentStorageProxyUri=https://azurite:8443/": "https://azurite:10000/devstoreaccount1",
	} {
		got, err := parseConnectionString(text).address()
		if err != nil || got.String() != want {
			t.Errorf("%s gives %v, %v; want %s", text, got, err, want)
		}
	}
}
