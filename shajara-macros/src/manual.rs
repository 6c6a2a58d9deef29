//! Turns a page of the manual into rustdoc, for `shajara::guide`. Only the feature `guide` builds this.
//!
//! The pages are written for GitHub, so their links are relative paths. Outside code blocks:
//!
//! ```text
//! [text](scope-tree.md#work)                    =>  [text](crate::guide::scope_tree#work)
//! [`sleep!`](time.md#durations)                 =>  [`sleep!`](macro@crate::sleep)
//! ![text](images/recording.png)                 =>  ![text](data:image/png;base64,..)
//! [text](../CHANGELOG.md)                       =>  text (`CHANGELOG.md` in the repository)
//! ```

use std::path::{Path, PathBuf};
use std::{env, fs, io};

use proc_macro2::TokenStream;
use quote::ToTokens;

/// Expands a module's name, such as `scope_tree`, to the text of its page as a string literal.
pub fn page(module: TokenStream) -> TokenStream {
    let file = format!("{}.md", module.to_string().replace('_', "-"));
    match convert(&folder(), &file) {
        Ok(text) => text.into_token_stream(),
        Err(error) => {
            let message = format!("cannot read docs/{file}, or a picture in it: {error}");
            syn::Error::new_spanned(module, message).into_compile_error()
        }
    }
}

/// Returns the folder of the pages. In the crate, `docs` is a symlink that `cargo package` follows.
/// A checkout without symlinks, as on Windows, has only the original.
fn folder() -> PathBuf {
    let package = PathBuf::from(env::var_os("CARGO_MANIFEST_DIR").unwrap_or_default());
    let inside = package.join("docs");
    if inside.is_dir() {
        inside
    } else {
        package.join("../docs")
    }
}

fn convert(folder: &Path, file: &str) -> io::Result<String> {
    let page = fs::read_to_string(folder.join(file))?;
    let mut converted = String::new();
    for (index, part) in page.split("\n```").enumerate() {
        match index % 2 {
            0 => converted += &convert_prose(folder, part)?,
            _ => converted += &format!("\n```{part}\n```"),
        }
    }
    Ok(converted)
}

fn convert_prose(folder: &Path, mut prose: &str) -> io::Result<String> {
    let mut converted = String::new();
    while let Some((before, after)) = prose.split_once("](")
        && let Some((target, after)) = after.split_once(')')
        && let Some((before, text)) = split_at_open_bracket(before)
    {
        converted += before;
        converted += &link(folder, text, target)?;
        prose = after;
    }
    Ok(converted + prose)
}

/// Splits at the last `[` that is still open. A link's text may hold brackets, as `#[routine]` does.
fn split_at_open_bracket(text: &str) -> Option<(&str, &str)> {
    let mut depth = 0;
    let (at, _) = text.rmatch_indices(['[', ']']).find(|(_, bracket)| {
        depth += if *bracket == "]" { 1 } else { -1 };
        depth < 0
    })?;
    Some((&text[..at], &text[at + 1..]))
}

fn link(folder: &Path, text: &str, target: &str) -> io::Result<String> {
    let (path, anchor) = target.split_at(target.find('#').unwrap_or(target.len()));
    Ok(if let Some(name) = macro_name(text) {
        format!("[{text}](macro@crate::{name})")
    } else if let Some(path) = path.strip_prefix("../") {
        if text.contains(path) {
            text.to_owned()
        } else {
            format!("{text} (`{path}` in the repository)")
        }
    } else if path.is_empty() || path.contains("://") {
        format!("[{text}]({target})")
    } else if let Some(page) = path.strip_suffix(".md") {
        format!("[{text}](crate::guide::{}{anchor})", page.replace('-', "_"))
    } else {
        // rustdoc copies no files, so the picture goes into the page.
        let picture = base64(&fs::read(folder.join(path))?);
        format!("[{text}](data:image/png;base64,{picture})")
    })
}

/// Returns the macro that is a link's whole text: `sleep` for `` `sleep!(when)` ``, and `main` for
/// `` `#[shajara::main]` ``.
fn macro_name(text: &str) -> Option<&str> {
    let code = text.strip_prefix('`')?.strip_suffix('`')?;
    let name = match code.strip_prefix("#[") {
        Some(attribute) => attribute.strip_suffix(']')?,
        None if code.contains('`') => return None,
        None => code.split_once('!')?.0,
    };
    Some(name.trim_start_matches("shajara::"))
}

/// Encodes as RFC 4648 does.
fn base64(bytes: &[u8]) -> String {
    const DIGITS: &[u8] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    let mut text = String::new();
    for chunk in bytes.chunks(3) {
        let mut group = [0; 4];
        group[1..=chunk.len()].copy_from_slice(chunk);
        let group = u32::from_be_bytes(group) as usize;
        text.extend((0..=chunk.len()).map(|at| DIGITS[(group >> (18 - 6 * at)) & 63] as char));
        text.extend((chunk.len()..3).map(|_| '='));
    }
    text
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    #[test]
    fn each_kind_of_link_is_rewritten() {
        let convert = |prose| super::convert_prose(Path::new(""), prose).unwrap();
        assert_eq!(
            convert("`[u8]`, [a](a-b.md#c), [d](#e), [`#[shajara::main]`](f.md), [g](../h.md)."),
            "`[u8]`, [a](crate::guide::a_b#c), [d](#e), [`#[shajara::main]`](macro@crate::main), \
             g (`h.md` in the repository)."
        );
    }

    #[test]
    fn base64_pads_its_last_group() {
        let encoded = ["foob", "fooba", "foobar"].map(|text| super::base64(text.as_bytes()));
        assert_eq!(encoded, ["Zm9vYg==", "Zm9vYmE=", "Zm9vYmFy"]);
    }
}
