//! Finds the links of a page, as a browser would.

use scraper::{Html, Selector};
use url::{ParseError, Url};

/// Gives each link as it was written and as it resolves, but for those such as `mailto:`.
pub fn links(text: &str, address: &Url) -> Vec<(String, Result<Url, ParseError>)> {
    let document = Html::parse_document(text);
    let targets = |selector| -> Vec<&str> {
        let selector = Selector::parse(selector).expect("the selectors below are valid");
        let elements = document.select(&selector);
        elements
            .filter_map(|element| element.attr("href").or(element.attr("src")))
            .collect()
    };
    let base = targets("base[href]")
        .first()
        .and_then(|base| address.join(base).ok());
    let base = base.as_ref().unwrap_or(address);
    targets("a, area, link[rel~=stylesheet], link[rel~=icon], img, script, iframe, source")
        .into_iter()
        .map(|href| (href.to_owned(), base.join(href)))
        .filter(|(_, target)| target.as_ref().map_or(true, is_web))
        .collect()
}

pub fn is_web(url: &Url) -> bool {
    matches!(url.scheme(), "http" | "https")
}
