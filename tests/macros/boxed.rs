//! The signatures that `#[routine(boxed)]` and `#[routine(boxed_local)]` take.

use std::fmt::Display;
use std::rc::Rc;
use std::sync::Arc;

use shajara::prelude::*;

#[shajara::test]
fn a_generic_trait_with_an_associated_type_is_dyn_compatible() -> Result<()> {
    trait Store<K> {
        type Value;

        #[routine(boxed)]
        fn get(&self, key: &K) -> Result<Option<&Self::Value>>;

        #[routine(boxed)]
        fn put(&mut self, key: K, value: Self::Value);

        #[routine(boxed)]
        fn has(&self, key: &K) -> Result<bool>
        where
            K: Sync,
        {
            Ok(call!(self.get(key))?.is_some())
        }

        #[routine(boxed, yields = &Self::Value)]
        fn values(&self);
    }

    struct Pairs<K, V>(Vec<(K, V)>);

    impl<K: PartialEq + Send + Sync, V: Send + Sync> Store<K> for Pairs<K, V> {
        type Value = V;

        #[routine(boxed)]
        fn get(&self, key: &K) -> Result<Option<&V>> {
            cede!();
            Ok(self.0.iter().find(|it| it.0 == *key).map(|it| &it.1))
        }

        #[routine(boxed)]
        fn put(&mut self, key: K, value: V) {
            self.0.push((key, value));
        }

        #[routine(boxed, yields = &V)]
        fn values(&self) {
            for (_, value) in &self.0 {
                emit!(value);
            }
        }
    }

    #[routine(Send)]
    fn fill(store: &mut (dyn Store<u8, Value = String> + Send + Sync)) -> Result<Vec<usize>> {
        call!(store.put(1, "one".to_owned()));
        assert!(call!(store.has(&1))?);
        Ok(each!(store.values(), |value| value.len())?)
    }

    assert_eq!(parallel!(fill(&mut Pairs(Vec::new())))?, [3]);
    Ok(())
}

#[shajara::test]
fn an_impl_may_name_the_types_of_its_trait_in_its_own_way() {
    trait Handler<Request> {
        type Reply;

        #[routine(boxed)]
        fn handle(&self, request: Request) -> Self::Reply;

        #[routine(boxed)]
        fn make(request: Request) -> Self
        where
            Self: Sized;
    }

    struct Echo<'a>(&'a str);

    impl<'a> Handler<&'a str> for Echo<'a> {
        type Reply = (&'a str, &'a str);

        #[routine(boxed)]
        fn handle(&self, request: &'a str) -> (&'a str, &'a str) {
            (self.0, request)
        }

        #[routine(boxed)]
        fn make(request: &'a str) -> Echo<'a> {
            Echo(request)
        }
    }

    let text = String::from("a");
    let echo = call!(Echo::make(&text));
    assert_eq!(call!(echo.handle(&text)), ("a", "a"));
}

#[shajara::test]
fn every_receiver_may_have_a_default_body() {
    trait Named {
        fn name(&self) -> &str;

        #[routine(boxed)]
        fn shared(&self, _other: &str) -> &str {
            self.name()
        }

        #[routine(boxed)]
        fn unique(&mut self) -> usize {
            self.name().len()
        }

        #[routine(boxed)]
        fn counted(self: Arc<Self>) -> usize {
            self.name().len()
        }

        #[routine(boxed)]
        fn owned(self: Box<Self>, suffix: &str) -> &str {
            suffix
        }

        #[routine(boxed)]
        fn pinned(self: std::pin::Pin<&Self>) -> usize {
            self.name().len()
        }

        #[routine(boxed_local)]
        fn local(self: Rc<Self>) -> usize {
            cede!();
            self.name().len()
        }
    }

    struct Ada;

    impl Named for Ada {
        fn name(&self) -> &'static str {
            "ada"
        }

        #[routine(boxed)]
        fn unique(&mut self) -> usize {
            0
        }
    }

    let mut named: Box<dyn Named + Send + Sync> = Box::new(Ada);
    assert_eq!(call!(named.shared(&1.to_string())), "ada");
    assert_eq!(call!(named.unique()), 0);
    assert_eq!(call!(named.owned("!")), "!");
    assert_eq!(call!(Arc::new(Ada).counted()), 3);
    assert_eq!(call!(std::pin::Pin::new(&Ada).pinned()), 3);
    assert_eq!(call!((Rc::new(Ada) as Rc<dyn Named>).local()), 3);
}

#[shajara::test]
fn an_impl_is_send_by_what_it_holds_and_not_by_its_receiver() {
    trait Plugin {
        #[routine(boxed)]
        fn start(&self) -> u8;

        #[routine(boxed)]
        fn stop(&mut self) -> u8;
    }

    impl<T: Plugin + Send + Sync + ?Sized> Plugin for Box<T> {
        #[routine(boxed)]
        fn start(&self) -> u8 {
            call!((**self).start())
        }

        #[routine(boxed)]
        fn stop(&mut self) -> u8 {
            call!((**self).stop())
        }
    }

    impl Plugin for u8 {
        #[routine(boxed)]
        fn start(&self) -> u8 {
            *self
        }

        #[routine(boxed)]
        fn stop(&mut self) -> u8 {
            std::mem::take(self)
        }
    }

    let mut plugin: Box<dyn Plugin> = Box::new(Box::new(7));
    assert_eq!((call!(plugin.start()), call!(plugin.stop())), (7, 7));
}

#[shajara::test]
fn functions_take_generics_patterns_and_impl_trait() {
    #[routine(boxed)]
    fn show<'a, T: Display + Sync, const N: usize>(
        (first, _): (&'a T, &u8),
        [.., last]: [&str; 2],
        mut rest: impl Iterator<Item = &'a str> + Send,
        shown: &(impl Display + Sync),
        trim: &(dyn Fn(&str) -> &str + Sync),
        #[cfg(any())] absent: &Absent,
    ) -> (String, &'a str) {
        let text = format!("{first}{}{shown}{N}", trim(last));
        (text, rest.next().unwrap())
    }

    #[routine(boxed_local)]
    fn first_word(text: &str) -> &str {
        text.split(' ').next().unwrap()
    }

    #[routine(boxed_local)]
    fn after<'a>(_skipped: usize, text: &'a str, _: fn(&u8)) -> std::str::Chars<'a> {
        text.chars()
    }

    struct Slot<T>(T);

    impl<T> Slot<T> {
        #[routine(boxed_local)]
        fn get<'a>(&'a self, _key: &str, _: &'a u8) -> &'a T {
            &self.0
        }
    }

    #[routine(boxed)]
    fn opaque(number: u8) -> impl Display {
        number
    }

    #[routine(boxed_local)]
    fn pick(shown: &impl Display, choose: impl Fn(&str) -> bool) -> Option<&impl Display> {
        choose(&shown.to_string()).then_some(shown)
    }

    #[routine(boxed_local)]
    fn write(out: &mut dyn std::fmt::Write) -> Result<()> {
        Ok(out.write_str("x")?)
    }

    let shown = show::<_, 4>((&1, &0), ["", " 2"], "z".split(' '), &3, &str::trim);
    assert_eq!(call!(shown), ("1234".to_owned(), "z"));
    assert_eq!(call!(first_word("a b")), "a");
    assert_eq!(call!(after(0, "ab", |_| ())).count(), 2);
    assert_eq!(call!(Slot(1).get("", &0)), &1);
    assert!(call!(pick(&1, str::is_empty)).is_none());
    assert_eq!(call!(opaque(1)).to_string(), "1");
    call!(write(&mut String::new())).unwrap();
}

#[shajara::test]
fn a_boxed_routine_or_flow_may_recurse() -> Result<()> {
    struct Tree(u32, Vec<Tree>);

    #[routine(boxed)]
    fn sum(tree: &Tree) -> u32 {
        let mut total = tree.0;
        for child in &tree.1 {
            total += call!(sum(child));
        }
        total
    }

    #[routine(boxed, yields = &u32)]
    fn walk(tree: &Tree) -> Result<()> {
        emit!(&tree.0);
        for child in &tree.1 {
            each!(walk(child), limit = 1, |value| emit!(value))?;
        }
        Ok(())
    }

    let tree = Tree(1, vec![Tree(2, vec![Tree(3, Vec::new())])]);
    assert_eq!(call!(sum(&tree)), 6);
    assert_eq!(each!(walk(&tree), |value| *value)?, [1, 2, 3]);
    Ok(())
}

#[shajara::test]
fn instrument_may_stand_on_either_side() -> Result<()> {
    trait Service {
        #[routine(boxed)]
        fn serve(&self, path: &str) -> Result<usize>;

        #[routine(boxed_local, yields = char)]
        fn letters(&self, path: &str);
    }

    impl Service for () {
        #[routine(boxed)]
        #[tracing::instrument(skip(self), err)]
        fn serve(&self, path: &str) -> Result<usize> {
            defer!(cede!());
            Ok(path.len())
        }

        #[tracing::instrument(skip(self))]
        #[routine(boxed_local, yields = char)]
        fn letters(&self, path: &str) {
            for letter in path.chars() {
                emit!(letter);
            }
        }
    }

    let service: &dyn Service = &();
    assert_eq!(call!(service.serve("ab"))?, 2);
    assert_eq!(each!(service.letters("ab"), |letter| letter)?, ['a', 'b']);
    Ok(())
}
