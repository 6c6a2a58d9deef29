// The primitives that give a subtree values by key.

primitive! {
    /// Binds a value to a [`ContextKey`](../shajara/struct.ContextKey.html) for the calling process, and for
    /// the processes and scopes that it starts afterwards. [`lookup!`](../shajara/macro.lookup.html) reads
    /// the value.
    ///
    /// It does not suspend and cannot fail. The value is dropped with the last process that sees it.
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
    ///
    /// # Details
    /// A process inherits the context as it is when the process starts. A binding belongs to the process and
    /// not to the block, so one that an awaited routine makes outlasts that routine.
    bind: scope::bind, "bind!(KEY, value)";
}

primitive! {
    /// Removes the calling process's own binding of a key, so that the inherited binding is visible again.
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
    unbind: scope::unbind, "unbind!(KEY)";
}

primitive! {
    /// Returns a clone of the value bound to a key, or `None` if there is none. The calling process's own
    /// binding takes priority over an inherited one.
    ///
    /// It does not suspend and cannot fail. It works in [plain code](../shajara/index.html#plain-code) too,
    /// and gives `None` outside any process.
    ///
    /// ```
    /// # use shajara::prelude::*;
    /// static REQUEST: ContextKey<u64> = ContextKey::new("request");
    ///
    /// fn describe() -> String {
    ///     format!("request {}", lookup!(REQUEST).unwrap_or(0))
    /// }
    ///
    /// # #[shajara::main]
    /// # fn main() -> Result<()> {
    /// bind!(REQUEST, 7);
    /// assert_eq!(branch!(|| describe())?, "request 7");
    /// # Ok(())
    /// # }
    /// ```
    lookup: scope::lookup, "lookup!(KEY)";
}
