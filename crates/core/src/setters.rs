//! Chained methods that only set options.

/// Declares methods that return `self` with some fields replaced. Each body lists those fields, as
/// in a struct expression: `pub fn degree(degree: usize) { degree: Some(degree) }`.
#[macro_export]
macro_rules! setters {
    ($($(#[$attribute:meta])* pub fn $method:ident($($argument:tt)*) { $($field:tt)* })*) => {$(
        $(#[$attribute])*
        #[must_use = "it returns the changed value"]
        pub fn $method(self, $($argument)*) -> Self {
            Self { $($field)*, ..self }
        }
    )*};
}
