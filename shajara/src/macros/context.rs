//! The primitives that give a subtree values by key.

/// Gives a [`ContextKey`](crate::ContextKey) a value in the current scope, for
/// [`lookup!`](crate::lookup) to find from there and from every scope below.
///
/// It does not suspend and cannot fail. The binding ends with the scope, however that ends.
///
/// ```
/// # use shajara::prelude::*;
/// static LOCALE: ContextKey<&str> = ContextKey::new("locale");
///
/// # #[shajara::main]
/// # fn main() -> Result<()> {
/// bind!(LOCALE, "en");
/// let inner = branch!(|| {
///     bind!(LOCALE, "fr");
///     lookup!(LOCALE)
/// })?;
/// assert_eq!((inner, lookup!(LOCALE)), (Some("fr"), Some("en")));
/// # Ok(())
/// # }
/// ```
pub use shajara_macros::bind;

/// Removes the current scope's own binding of a key, so that one from further up shows again.
///
/// It does not suspend and cannot fail.
///
/// ```
/// # use shajara::prelude::*;
/// static LOCALE: ContextKey<&str> = ContextKey::new("locale");
///
/// # #[shajara::main]
/// # fn main() -> Result<()> {
/// bind!(LOCALE, "en");
/// unbind!(LOCALE);
/// assert_eq!(lookup!(LOCALE), None);
/// # Ok(())
/// # }
/// ```
pub use shajara_macros::unbind;

/// Gives a clone of the nearest value bound to a key, from the current scope up, or `None`.
///
/// It does not suspend and cannot fail.
///
/// ```
/// # use shajara::prelude::*;
/// static REQUEST: ContextKey<u64> = ContextKey::new("request");
///
/// #[routine]
/// fn describe() -> String {
///     format!("request {}", lookup!(REQUEST).unwrap_or(0))
/// }
///
/// # #[shajara::main]
/// # fn main() -> Result<()> {
/// bind!(REQUEST, 7);
/// assert_eq!(branch!(describe())?, "request 7");
/// # Ok(())
/// # }
/// ```
pub use shajara_macros::lookup;
