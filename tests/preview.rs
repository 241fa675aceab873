//! The preview's server: who it answers, and what a job from the page can reach.

mod support;

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};

use serde_json::{Value as Json, json};
use support::Folder;

struct Preview {
    process: Child,
    host: String,
    token: String,
    temporary: Folder,
}

impl Preview {
    fn start(folder: &Folder, arguments: &str) -> Self {
        let (temporary, mut command) = (Folder::new(), folder.command(&format!("preview {arguments}")));
        command.env("TMPDIR", temporary.path("")).env("PRIVATE", "private value");
        let mut process = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let url = BufReader::new(process.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        let ["http:", "", host, token, ""] = url.split('/').collect::<Vec<_>>()[..] else { panic!("{url}") };
        Preview { process, host: host.to_owned(), token: token.to_owned(), temporary }
    }

    /// Gives the status, the head and the body of the answer.
    fn send(&self, request: &str, headers: &str, body: &str) -> (u16, String, String) {
        let mut stream = TcpStream::connect(&self.host).unwrap();
        write!(stream, "{request} HTTP/1.1\r\nConnection: close\r\n{headers}\r\n\r\n{body}").unwrap();
        stream.shutdown(std::net::Shutdown::Write).unwrap();
        let mut answer = String::new();
        stream.read_to_string(&mut answer).unwrap();
        let (head, body) = answer.split_once("\r\n\r\n").unwrap();
        (head[9..12].parse().unwrap(), head.to_owned(), body.to_owned())
    }

    fn ask(&self, method: &str, route: &str, body: &str) -> (u16, String, String) {
        let headers =
            format!("Host: {0}\r\nOrigin: http://{0}\r\nContent-Length: {1}", self.host, body.len());
        self.send(&format!("{method} /{}/{route}", self.token), &headers, body)
    }

    fn post(&self, route: &str, job: &str) -> Json {
        serde_json::from_str(&self.ask("POST", route, &json!({"job": job}).to_string()).2).unwrap()
    }

    fn result(&self, job: &str) -> String {
        let answer = self.post("export/csv", job);
        let name = answer["name"].as_str().unwrap_or_else(|| panic!("{answer}"));
        self.ask("GET", &format!("download/{name}"), "").2
    }
}

impl Drop for Preview {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}

#[test]
fn answers_only_its_own_page() {
    let preview = Preview::start(&Folder::new(), "");
    let (host, page) = (&preview.host, format!("GET /{}/", preview.token));
    let (status, head, _) = preview.send(&page, &format!("Host: {host}"), "");
    assert!(status == 200 && host.starts_with("127.0.0.1:"), "{host}: {head}");
    assert!(head.contains("Content-Security-Policy: default-src 'none'; script-src 'self';"), "{head}");
    for (request, headers) in [
        ("GET /".to_owned(), format!("Host: {host}")),
        ("GET //session".to_owned(), format!("Host: {host}")),
        (format!("GET /{}/session", "0".repeat(32)), format!("Host: {host}")),
        (page.clone(), format!("Host: {}", host.replace("127.0.0.1", "other.invalid"))),
        (page.clone(), "Accept: */*".to_owned()),
        (page.clone(), format!("Host: {host}\r\nOrigin: http://other.invalid")),
        (page.clone(), format!("Host: {host}\r\nOrigin: null")),
    ] {
        assert_eq!(preview.send(&request, &headers, "").0, 403, "{request} {headers}");
    }
    assert_eq!(preview.ask("GET", "../session", "").0, 404);
}

#[test]
fn refuses_bad_uploads() {
    let preview = Preview::start(&Folder::new(), "");
    let upload = |length: u64| {
        let headers = format!("Host: {}\r\nContent-Length: {length}", preview.host);
        preview.send(&format!("POST /{}/upload/a.csv", preview.token), &headers, "a\n1\n")
    };
    let (status, _, body) = upload((1 << 30) + 1);
    assert!(status == 413 && body.contains("limit of 1024 MiB"), "{body}");
    assert!(upload(5000).2.contains("only a part of the file arrived"));
    for name in ["..%2Fa.csv", "%2Fa.csv", "..", ""] {
        assert_eq!(preview.ask("POST", &format!("upload/{name}"), "a\n").0, 400, "{name}");
    }
    assert_eq!(preview.post("preview", "")["error"], "choose a file first");
}

#[test]
fn a_job_reaches_nothing_but_the_chosen_file() {
    let folder = Folder::new();
    folder.write("other.csv", "a,b\n1,private value\n");
    let preview = Preview::start(&folder, "");
    preview.ask("POST", "upload/in.csv", "a\n1\nx\n");
    for source in ["other.csv", "'*.csv'", "$PRIVATE", "'-'"] {
        let job = format!("source: {{file: {source}}}");
        assert_eq!(preview.result(&job), "a\n1\nx\n");
        assert_eq!(preview.post("preview", &job)["input"]["fields"], json!(["a"]));
    }
    let variable =
        "mappings: [{source: a, target: a, transform: compute, params: {expression: \"env('PRIVATE')\"}}]";
    assert!(!preview.result(variable).contains("private"));
    let writing = "destination: {file: out.csv}\nerrorHandling: {mode: skip, errorFile: bad.csv}\n\
        mappings: [{source: a, target: a, transform: mustToInt}]";
    assert_eq!(preview.result(writing), "a\n1\n");
    assert_eq!(
        preview.result("destination: {type: postgres, target_table: t, db: host=/nowhere}"),
        "a\n1\nx\n"
    );
    assert_eq!(preview.post("export/postgres", "")["error"], "this is not a file format");

    let lookup =
        "mappings:\n- {source: a, target: a, transform: {lookup: {file: other.csv, key: a, value: b}}}";
    let query = "\nsource: {type: postgres, query: select 1, db: host=/nowhere}";
    for (job, refusal) in [(lookup, "reads no file but the chosen one"), (query, "reads no database")] {
        let problem = &preview.post("preview", job)["problems"][0];
        assert!(problem["line"] == 2 && problem["message"].as_str().unwrap().contains(refusal), "{problem}");
        assert!(preview.post("export/csv", job)["error"].as_str().unwrap().contains(refusal));
    }
    assert!(preview.post("infer", query)["error"].as_str().unwrap().contains("reads no database"));
    assert_eq!(folder.names(), ["other.csv"]);
    assert_eq!(preview.temporary.names().len(), 1);
}

#[test]
fn starts_with_a_job_and_its_input() {
    let (folder, job) = (Folder::new(), "source: {type: csv, file: in.txt}\nfilter: a > 1\n");
    folder.write("job.yaml", job).write("in.txt", "a,b\n1,x\n2,y\n3,\"z,\"\"\",more\n");
    let preview = Preview::start(&folder, "job.yaml");
    let session: Json = serde_json::from_str(&preview.ask("GET", "session", "").2).unwrap();
    assert_eq!((&session["job"], &session["file"]["name"]), (&json!(job), &json!("in.txt")));
    let result = &preview.post("preview", job)["result"];
    assert_eq!(result["output"]["rows"], json!([[["text", "2"], ["text", "y"]]]));
    assert_eq!(result["rejections"][0]["record"], json!(["3,\"z,\"\"\",more"]));
    assert_eq!((&result["counts"]["filtered"], &result["sample"]), (&json!(1), &json!(false)));
    assert!(preview.post("export/csv", job)["error"].as_str().unwrap().starts_with("in.txt:4"));
}

#[test]
fn previews_a_sample_and_downloads_everything() {
    let folder = Folder::new();
    let line = format!("{{\"a\":\"{}\"}}\n", "x".repeat(1000));
    folder.write("in.ndjson", line.repeat(3000) + "{\"late\":1}\n");
    let preview = Preview::start(&folder, "in.ndjson");
    let job = preview.post("infer", "")["job"].as_str().unwrap().to_owned();
    let view = preview.post("preview", &job);
    assert!(view["result"]["sample"] == true && view["result"]["counts"]["read"].as_u64() < Some(3000));
    assert_eq!(view["warnings"], json!(["no record of the sample has the field `late`"]));
    let result = preview.result(&job);
    assert_eq!((result.lines().count(), result.lines().last()), (3002, Some(",1")));
}

#[test]
fn a_signal_removes_the_temporary_folder() {
    for signal in ["-INT", "-TERM"] {
        let mut preview = Preview::start(&Folder::new(), "");
        preview.ask("POST", "upload/in.csv", "a\n1\n");
        assert_eq!((preview.result("").as_str(), preview.temporary.names().len()), ("a\n1\n", 1));
        Command::new("kill").args([signal, &preview.process.id().to_string()]).status().unwrap();
        preview.process.wait().unwrap();
        assert_eq!(preview.temporary.names(), [""; 0]);
    }
}
