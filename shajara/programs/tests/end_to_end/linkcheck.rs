//! `linkcheck` against a site with every kind of trouble.

use std::collections::HashMap;
use std::fs::File;
use std::io::{Read, Write};
use std::process::Output;
use std::sync::{Arc, Mutex};

use axum::Router;
use axum::extract::State;
use axum::http::{HeaderMap, HeaderName, HeaderValue, StatusCode, Uri, header};
use axum::response::{Html, IntoResponse, Redirect, Response};
use axum::routing::get;
use flate2::write::GzEncoder;
use rustix::process::Signal;
use rustix::pty::{self, OpenptFlags};
use shajara::prelude::*;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpSocket};
use tokio::process::Command;
use tokio::sync::Semaphore;

use crate::support::*;

struct Site {
    index: String,
    /// How often each path has been asked for.
    hits: Mutex<HashMap<String, usize>>,
    /// Each permit lets one request under `/held/` be answered.
    gate: Semaphore,
}

async fn answer(State(site): State<Arc<Site>>, uri: Uri) -> Response {
    let hits = {
        let mut hits = site.hits.lock().unwrap();
        *hits
            .entry(uri.path().into())
            .and_modify(|hits| *hits += 1)
            .or_insert(1)
    };
    match uri.path() {
        "/" | "/docs/new" => Html(site.index.clone()).into_response(),
        "/old" => Redirect::permanent("/docs/new").into_response(),
        "/loop" => Redirect::temporary("/loop").into_response(),
        "/huge" => Html(" ".repeat(17 << 20)).into_response(),
        "/latin" => {
            let kind = [(header::CONTENT_TYPE, "text/html; charset=iso-8859-1")];
            (kind, &b"<a href='/caf\xe9'>"[..]).into_response()
        }
        "/flaky" if hits < 3 => StatusCode::SERVICE_UNAVAILABLE.into_response(),
        "/down" => StatusCode::BAD_GATEWAY.into_response(),
        path if path.starts_with("/held/") => {
            site.gate.acquire().await.unwrap().forget();
            "at last".into_response()
        }
        path if path.ends_with("/good") || path == "/flaky" => "fine".into_response(),
        _ => StatusCode::NOT_FOUND.into_response(),
    }
}

impl Site {
    #[routine]
    fn start(index: String) -> Result<(Arc<Self>, String)> {
        let (hits, gate) = (Mutex::default(), Semaphore::new(0));
        let site = Arc::new(Self { index, hits, gate });
        let url = serve(Router::new().fallback(answer).with_state(site.clone())).await?;
        Ok((site, url))
    }

    fn hits(&self, prefix: &str) -> usize {
        let hits = self.hits.lock().unwrap();
        hits.iter()
            .filter(|hit| hit.0.starts_with(prefix))
            .map(|hit| hit.1)
            .sum()
    }
}

fn linkcheck(arguments: &[&str]) -> Command {
    let mut command = command(env!("CARGO_BIN_EXE_linkcheck"));
    command.args(arguments);
    command
}

/// The status and the report, with `SITE` for the site's URL. The findings come in the order that
/// they finish, so they are sorted here.
fn report(output: Output, url: &str) -> (Option<i32>, String) {
    assert_eq!(String::from_utf8_lossy(&output.stderr), "");
    let text = String::from_utf8(output.stdout).unwrap();
    let mut findings = Vec::<String>::new();
    for line in text.replace(url, "SITE").split_inclusive('\n') {
        match findings.last_mut() {
            Some(finding) if line.starts_with(' ') => *finding += line,
            _ => findings.push(line.into()),
        }
    }
    let totals = findings.pop().unwrap();
    findings.sort();
    (shell_status(output.status), findings.concat() + &totals)
}

fn held(count: usize) -> String {
    (0..count)
        .map(|number| format!("<a href=/held/{number}>"))
        .collect()
}

#[shajara::test(real_clock)]
fn each_broken_link_gets_a_line_and_passing_trouble_is_retried() -> Result<()> {
    let index = r#"<!-- <a href="/comment"> --><script>let text = '<a href="/script">'</script>
        <A HREF=good>unquoted<a href="/good#again"><a href="/good?a=1&amp;b=2"><a name=anchor>
        <p><img src='/missing.png'><a href="/flaky"><a href="/down"><a href="/loop"><a href="/old">
        <a href="mailto:ada@localhost"><a href="http://[&#27;[2J"><div <<"#;
    let (site, url) = Site::start(index.into()).await?;
    let output = linkcheck(&["--timeout", "10min", &url]).output().await?;
    let expected = r#""http://[\u{1b}[2J": not a URL: invalid IPv6 address
    on SITE/
SITE/down: 502 Bad Gateway
    on SITE/
SITE/loop: too many redirects
    on SITE/
SITE/missing.png: 404 Not Found
    on SITE/
5 good, 4 broken
"#;
    assert_eq!(report(output, &url), (Some(1), expected.into()));
    let hits = ["/good", "/missing.png", "/flaky", "/down"].map(|path| site.hits(path));
    assert_eq!(hits, [2, 1, 3, 3]);
    Ok(())
}

#[shajara::test(real_clock)]
fn a_broken_link_is_printed_while_an_earlier_one_is_pending() -> Result<()> {
    let (site, url) = Site::start(format!("{}<a href=/missing>", held(1))).await?;
    let mut program = linkcheck(&["--timeout", "10min", &url]).spawn()?;
    let mut lines = BufReader::new(program.stdout.take().unwrap()).lines();
    for expected in [
        format!("{url}/missing: 404 Not Found"),
        format!("    on {url}/"),
    ] {
        assert_eq!(timeout!(PATIENCE, lines.next_line())?, Some(expected));
    }
    site.gate.add_permits(1);
    let totals = timeout!(PATIENCE, lines.next_line())?;
    assert_eq!(totals.as_deref(), Some("2 good, 1 broken"));
    assert_eq!(timeout!(PATIENCE, program.wait())?.code(), Some(1));
    Ok(())
}

#[shajara::test(real_clock)]
fn a_broken_page_is_printed_again_when_a_later_page_links_to_it() -> Result<()> {
    let (_, url) = Site::start("<a href=/absent><a href=/absent>".into()).await?;
    let pages = ["/absent", "/docs/new"].map(|path| format!("{url}{path}"));
    let mut command = linkcheck(&["--timeout", "10min", "--jobs", "1"]);
    let output = command.args(pages).output().await?;
    let expected = "SITE/absent: 404 Not Found\n\
        SITE/absent: 404 Not Found\n    on SITE/docs/new\n1 good, 1 broken\n";
    assert_eq!(report(output, &url), (Some(1), expected.into()));
    Ok(())
}

#[shajara::test(real_clock)]
fn each_bad_page_gets_a_line() -> Result<()> {
    let (_, url) = Site::start(String::new()).await?;
    let pages = ["/gone", "/good", "/huge", "/latin"].map(|path| format!("{url}{path}"));
    let mut command = linkcheck(&["--timeout", "10min", "index.html", "file:///index.html"]);
    let expected = r#""file:///index.html": not an http or https URL
"index.html": not a URL: relative URL without a base
SITE/caf%C3%A9: 404 Not Found
    on SITE/latin
SITE/gone: 404 Not Found
SITE/good: not an HTML page, but "text/plain; charset=utf-8"
SITE/huge: larger than 16 MiB
1 good, 6 broken
"#;
    assert_eq!(
        report(command.args(pages).output().await?, &url),
        (Some(1), expected.into())
    );
    Ok(())
}

#[shajara::test(real_clock)]
fn a_refused_connection_gets_a_line() -> Result<()> {
    // The port is ours, and nothing listens on it.
    let socket = TcpSocket::new_v4()?;
    socket.bind("127.0.0.1:0".parse()?)?;
    let url = format!("http://{}", socket.local_addr()?);
    let (status, text) = report(linkcheck(&["--retries", "0", &url]).output().await?, &url);
    assert!(text.starts_with("SITE/: Connection refused"), "{text}");
    assert_eq!(status, Some(1));
    Ok(())
}

#[shajara::test(real_clock)]
fn links_resolve_against_the_base_or_else_where_a_redirect_led() -> Result<()> {
    for (index, path) in [
        ("<a href=good>", "/docs/good"),
        ("<base href=/b/><a href=good>", "/b/good"),
    ] {
        let (site, url) = Site::start(index.into()).await?;
        let output = linkcheck(&["--timeout", "10min", &format!("{url}/old")])
            .output()
            .await?;
        assert_eq!(report(output, &url), (Some(0), "2 good, 0 broken\n".into()));
        assert_eq!(site.hits(path), 1);
    }
    Ok(())
}

/// Checks one page, on a site that has nothing else. Gives the broken links, and the page's own verdict
/// if it is broken.
#[routine]
fn broken_on(headers: &[(&'static str, &'static str)], body: &[u8]) -> Result<Vec<String>> {
    let header = |&(name, value)| {
        (
            HeaderName::from_static(name),
            HeaderValue::from_static(value),
        )
    };
    let page = (
        HeaderMap::from_iter(headers.iter().map(header)),
        body.to_vec(),
    );
    let url = serve(Router::new().route("/", get(async move || page))).await?;
    let (_, text) = report(
        linkcheck(&["--timeout", "10min", &url]).output().await?,
        &url,
    );
    let findings = text.lines().filter_map(|line| line.strip_prefix("SITE/"));
    Ok(findings
        .map(|it| it.replace(": 404 Not Found", ""))
        .collect())
}

const HTML: (&str, &str) = ("content-type", "text/html");
const XHTML: (&str, &str) = ("content-type", "application/xhtml+xml");

fn gzip(text: &str) -> std::io::Result<Vec<u8>> {
    let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(text.as_bytes())?;
    encoder.finish()
}

#[shajara::test(real_clock)]
fn media_and_noscript_are_checked_and_a_template_is_not() -> Result<()> {
    let page = br#"<head><noscript><link rel=Stylesheet href=a></noscript></head>
        <template><base href=/inert/><p><a href="{{url}}"></p></template>
        <img src=b srcset="c,1 1x, d 2x,data:image/png;base64,AAAA 3x">
        <picture><source srcset=e></picture>
        <video src=f poster=g><source src=h><track src=i></video><audio src=j></audio>
        <embed src=k><object data=l></object><noscript><img src=m></noscript>
        <div><template shadowrootmode=open><a href=n></a></template></div>"#;
    let broken = broken_on(&[HTML], page).await?;
    assert_eq!(broken.join(" "), "a b c,1 d e f g h i j k l m n");
    Ok(())
}

#[shajara::test(real_clock)]
fn xhtml_is_read_as_xml() -> Result<()> {
    let page = b"<?xml version='1.0' encoding='ISO-8859-2'?>
        <!DOCTYPE html><html xmlns='http://www.w3.org/1999/xhtml'>
        <head><title/><script src='a'/></head>
        <body><![CDATA[ > <a href='text'> ]]><a href='b\xb1'/>
        <template><a href='inert'/></template></body></html>";
    assert_eq!(broken_on(&[XHTML], page).await?, ["a", "b%C4%85"]);
    Ok(())
}

#[shajara::test(real_clock)]
fn the_encoding_comes_from_the_mark_or_the_header_or_the_page() -> Result<()> {
    let latin_2 = ("content-type", "text/html; charset=\"ISO-8859-2\"");
    let utf_16 = "\u{feff}<a href=ą>"
        .encode_utf16()
        .flat_map(u16::to_le_bytes);
    let pages: [(_, &[u8]); 8] = [
        (latin_2, "\u{feff}<a href=ą>".as_bytes()),
        (HTML, &Vec::from_iter(utf_16)),
        (latin_2, b"<meta charset=utf-8><a href=\xb1>"),
        (
            HTML,
            b"<!-- <meta charset=utf-8> --><meta charset=iso-8859-2><a href=\xb1>",
        ),
        (
            HTML,
            b"<meta http-equiv=Content-Type content='text/html; charset=latin2'><a href=\xb1>",
        ),
        (
            HTML,
            b"<meta charset=unknown><meta charset=latin2><a href=\xb1>",
        ),
        (HTML, "<meta charset=utf-16><a href=ą>".as_bytes()),
        (HTML, "<a href=ą>".as_bytes()),
    ];
    for (header, page) in pages {
        let broken = broken_on(&[header], page).await?;
        assert_eq!(broken, ["%C4%85"], "{}", page.escape_ascii());
    }
    let undeclared = broken_on(&[HTML], b"<a href=\xe9?\xe9>").await?;
    assert_eq!(undeclared, ["%C3%A9?%E9"]);
    Ok(())
}

#[shajara::test(real_clock)]
fn a_compressed_page_is_read_or_else_is_broken() -> Result<()> {
    let headers = [HTML, ("content-encoding", "gzip")];
    assert_eq!(broken_on(&headers, &gzip("<a href=a>")?).await?, ["a"]);
    let huge = gzip(&" ".repeat(17 << 20))?;
    assert_eq!(broken_on(&headers, &huge).await?, [": larger than 16 MiB"]);
    let brotli = broken_on(&[HTML, ("content-encoding", "br")], b"\x0b").await?;
    assert_eq!(
        brotli,
        [r#": compressed with "br", which was not asked for"#]
    );
    Ok(())
}

#[shajara::test(real_clock)]
fn a_page_that_is_cut_off_is_fetched_again() -> Result<()> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}", listener.local_addr()?);
    let (output, ()) = all!(linkcheck(&["--timeout", "10min", &url]).output(), || {
        for body in ["<p>", "<p>whole"] {
            let mut stream = BufReader::new(timeout!(PATIENCE, listener.accept())?.0);
            while stream.read_line(&mut String::new()).await? > "\r\n".len() {}
            let reply = format!("HTTP/1.1 200 OK\r\ncontent-length: 8\r\n\r\n{body}");
            stream.write_all(reply.as_bytes()).await?;
        }
        Ok(())
    })?;
    assert_eq!(report(output, &url), (Some(0), "1 good, 0 broken\n".into()));
    Ok(())
}

#[shajara::test(real_clock)]
fn a_page_that_never_answers_times_out() -> Result<()> {
    let (_, url) = Site::start(String::new()).await?;
    let output = linkcheck(&["--timeout", "20ms", &format!("{url}/held/0")])
        .output()
        .await?;
    let expected = "SITE/held/0: timed out\n0 good, 1 broken\n";
    assert_eq!(report(output, &url), (Some(1), expected.into()));
    Ok(())
}

#[shajara::test(real_clock)]
fn requests_are_bounded_and_ctrl_c_gives_a_partial_report() -> Result<()> {
    let (site, url) = Site::start(format!("<a href=/absent>{}", held(10))).await?;
    let program = linkcheck(&["--timeout", "10min", "--jobs", "3", &url]).spawn()?;
    // Each answer makes room for one more request, and no more.
    until(3, async || site.hits("/held/")).await;
    site.gate.add_permits(2);
    until(5, async || site.hits("/held/")).await;
    let output = timeout!(PATIENCE, stop(program, Signal::INT))?;
    let expected = "SITE/absent: 404 Not Found\n    on SITE/\n\
        interrupted: 3 good, 1 broken, 8 not checked\n";
    assert_eq!(report(output, &url), (Some(130), expected.into()));
    assert_eq!(site.hits("/held/"), 5);
    Ok(())
}

#[shajara::test(real_clock)]
fn a_terminal_shows_progress() -> Result<()> {
    let mut screen = File::from(pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY)?);
    pty::grantpt(&screen)?;
    pty::unlockpt(&screen)?;
    let name = pty::ptsname(&screen, Vec::new())?.into_string()?;
    let terminal = File::options().write(true).open(name)?;

    let (_, url) = Site::start(held(4)).await?;
    let mut command = linkcheck(&["--timeout", "10min", &url]);
    let _program = command.env("TERM", "xterm").stderr(terminal).spawn()?;
    drop(command);
    timeout!(PATIENCE, || {
        blocking!(abandon, move || {
            let (mut shown, mut byte) = (Vec::new(), [0]);
            while !shown.ends_with(b" 1/5") {
                screen.read_exact(&mut byte)?;
                shown.extend(byte);
            }
            std::io::Result::Ok(())
        })
    })?;
    Ok(())
}
