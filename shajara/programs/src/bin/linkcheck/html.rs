//! Finds the links of a page, as a browser would.

use encoding_rs::{Encoding, UTF_8, WINDOWS_1252};
use html5ever::tendril::TendrilSink;
use html5ever::{ParseOpts, Parser, TokenizerResult};
use parse_srcset::parse_srcset;
use scraper::{ElementRef, Html, HtmlTreeSink, Selector};
use url::{ParseError, Url};

use crate::fetch::Page;

/// Each attribute that holds links, and the elements on which it does.
const LINKS: [(&str, &str); 5] = [
    (
        "href",
        "a, area, link[rel~=stylesheet i], link[rel~=icon i]",
    ),
    (
        "src",
        "audio, embed, frame, iframe, img, script, source, track, video",
    ),
    ("srcset", "img, source"),
    ("poster", "video"),
    ("data", "object"),
];

/// How many bytes of a page are searched for a declaration of its encoding.
const HEAD: usize = 64 << 10;

/// Gives each link as it was written and as it resolves, but for those such as `mailto:`.
pub fn links(page: &Page) -> Vec<(String, Result<Url, ParseError>)> {
    // A byte order mark overrides what the page declares.
    let (text, encoding, _) = encoding(page).decode(&page.body);
    let document = match is_xhtml(page) {
        true => xml5ever::driver::parse_document(sink(), Default::default()).one(&*text),
        false => html_parser().one(&*text),
    };
    let bases = values(&document, "href", "base");
    let base = bases.first().and_then(|base| page.address.join(base).ok());
    // A query is sent in the page's encoding.
    let encode: url::EncodingOverride = Some(&|query| encoding.encode(query).0);
    let resolver = Url::options()
        .base_url(base.as_ref().or(Some(&page.address)))
        .encoding_override(encode);

    let mut hrefs = Vec::new();
    for (attribute, elements) in LINKS {
        for value in values(&document, attribute, elements) {
            match attribute {
                "srcset" => hrefs.extend(parse_srcset(value).into_iter().map(|image| image.url)),
                _ => hrefs.push(value.to_owned()),
            }
        }
    }
    hrefs
        .into_iter()
        .map(|href| (href.clone(), resolver.parse(&href)))
        .filter(|(_, target)| target.as_ref().map_or(true, is_web))
        .collect()
}

pub fn is_web(url: &Url) -> bool {
    matches!(url.scheme(), "http" | "https")
}

fn values<'a>(document: &'a Html, attribute: &str, elements: &str) -> Vec<&'a str> {
    let selector = Selector::parse(elements).expect("the selectors in this file are valid");
    let shown = document.select(&selector).filter(|it| !is_inert(it));
    shown.filter_map(|it| it.attr(attribute)).collect()
}

/// A template's content is not part of the page, unless it is a shadow root.
fn is_inert(element: &ElementRef) -> bool {
    let mut ancestors = element.ancestors().filter_map(ElementRef::wrap);
    ancestors.any(|it| it.value().name() == "template" && it.attr("shadowrootmode").is_none())
}

fn is_xhtml(page: &Page) -> bool {
    (page.content_type.as_ref()).is_some_and(|kind| kind.suffix() == Some(mime::XML))
}

fn sink() -> HtmlTreeSink {
    HtmlTreeSink::new(Html::new_document())
}

fn html_parser() -> Parser<HtmlTreeSink> {
    let mut options = ParseOpts::default();
    // With scripting on, the content of `<noscript>` would be text.
    options.tree_builder.scripting_enabled = false;
    html5ever::parse_document(sink(), options)
}

/// The encoding that the `Content-Type` names, or else the page itself, or else a guess.
fn encoding(page: &Page) -> &'static Encoding {
    let in_header = || {
        let charset = page.content_type.as_ref()?.get_param(mime::CHARSET)?;
        Encoding::for_label(charset.as_str().as_bytes())
    };
    let in_page = || {
        let head = String::from_utf8_lossy(&page.body[..page.body.len().min(HEAD)]);
        let declared = match is_xhtml(page) {
            true => in_xml_declaration(&head),
            false => in_meta(&head),
        };
        // A declaration that could be read as ASCII is wrong if it says UTF-16.
        declared.map(Encoding::output_encoding)
    };
    let guess = || str::from_utf8(&page.body).map_or(WINDOWS_1252, |_| UTF_8);
    in_header().or_else(in_page).unwrap_or_else(guess)
}

fn in_xml_declaration(head: &str) -> Option<&'static Encoding> {
    let (declaration, _) = head.strip_prefix("<?xml")?.split_once("?>")?;
    let (_, rest) = declaration.split_once("encoding")?;
    Encoding::for_label(rest.split(['"', '\'']).nth(1)?.as_bytes())
}

fn in_meta(head: &str) -> Option<&'static Encoding> {
    let parser = html_parser();
    parser.input_buffer.push_back(head.into());
    loop {
        match parser.tokenizer.feed(&parser.input_buffer) {
            TokenizerResult::Done => return None,
            TokenizerResult::Script(_) => {}
            TokenizerResult::EncodingIndicator(label) => {
                if let Some(encoding) = Encoding::for_label(label.as_bytes()) {
                    return Some(encoding);
                }
            }
        }
    }
}
