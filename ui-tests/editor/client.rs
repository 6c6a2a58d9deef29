//! A client of rust-analyzer that edits one file, over the Language Server Protocol.

use std::io::{BufRead, BufReader, Read, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::{Value, json};

/// The code of a request that the server dropped, since its files changed meanwhile.
const CONTENT_MODIFIED: i64 = -32801;

pub struct Editor {
    server: Child,
    replies: BufReader<ChildStdout>,
    uri: String,
    /// Numbers both the requests and the file's versions.
    count: u64,
}

impl Editor {
    /// Opens `src/main.rs` of `project`, and waits until the server has loaded the macros.
    pub fn open(project: &Path) -> Self {
        let program = std::env::var("RUST_ANALYZER").unwrap_or_else(|_| "rust-analyzer".into());
        let mut server = Command::new(program)
            .current_dir(project)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .expect("rust-analyzer is installed: run this through .ci/editor");
        let root = format!("file://{}", project.display());
        let mut editor = Self {
            replies: BufReader::new(server.stdout.take().unwrap()),
            server,
            uri: format!("{root}/src/main.rs"),
            count: 0,
        };
        let settings = json!({
            "rootUri": root,
            "capabilities": { "experimental": { "serverStatusNotification": true } },
            "initializationOptions": { "checkOnSave": false, "cachePriming": { "enable": false } },
        });
        editor.request("initialize", &settings);
        editor.notify("initialized", &json!({}));
        let file = json!({ "uri": editor.uri, "languageId": "rust", "version": 0, "text": "" });
        editor.notify("textDocument/didOpen", &json!({ "textDocument": file }));
        while editor.receive()["params"]["quiescent"] != true {}
        editor
    }

    /// Replaces the file with `text`, and asks `textDocument/{method}` at the `$` in it.
    pub fn ask(&mut self, method: &str, text: &str) -> Value {
        let (before, after) = text.split_once('$').expect("the text has a cursor");
        self.count += 1;
        let change = json!({
            "textDocument": { "uri": self.uri, "version": self.count },
            "contentChanges": [{ "text": format!("{before}{after}") }],
        });
        self.notify("textDocument/didChange", &change);
        let line = before.matches('\n').count();
        let column = before.rsplit('\n').next().unwrap().len();
        let place = json!({
            "textDocument": { "uri": self.uri },
            "position": { "line": line, "character": column },
            "range": {
                "start": { "line": line, "character": 0 },
                "end": { "line": line + 1, "character": 0 },
            },
        });
        self.request(&format!("textDocument/{method}"), &place)
    }

    fn request(&mut self, method: &str, params: &Value) -> Value {
        self.count += 1;
        let id = self.count;
        self.send(&json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params }));
        loop {
            let mut message = self.receive();
            if message["id"] != id || message.get("method").is_some() {
                continue;
            }
            if message["error"]["code"] == CONTENT_MODIFIED {
                return self.request(method, params);
            }
            assert!(message["error"].is_null(), "{method}: {message}");
            return message["result"].take();
        }
    }

    fn notify(&mut self, method: &str, params: &Value) {
        self.send(&json!({ "jsonrpc": "2.0", "method": method, "params": params }));
    }

    fn send(&mut self, message: &Value) {
        let (body, input) = (message.to_string(), self.server.stdin.as_mut().unwrap());
        write!(input, "Content-Length: {}\r\n\r\n{body}", body.len()).unwrap();
    }

    fn receive(&mut self) -> Value {
        let lines = self.replies.by_ref().lines().map(Result::unwrap);
        let headers = Vec::from_iter(lines.take_while(|line| !line.is_empty()));
        let length = (headers.iter()).find_map(|it| it.strip_prefix("Content-Length: "));
        let mut body = vec![0; length.expect("the server is running").parse().unwrap()];
        self.replies.read_exact(&mut body).unwrap();
        serde_json::from_slice(&body).unwrap()
    }
}

impl Drop for Editor {
    fn drop(&mut self) {
        _ = self.server.kill();
        _ = self.server.wait();
    }
}
