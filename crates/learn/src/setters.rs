//! Builder methods that only store their argument.

/// Declares methods that return `self` with their argument in the field of the same name.
#[doc(hidden)]
#[macro_export]
macro_rules! setters {
    ($($(#[$attribute:meta])* pub fn $method:ident($field:ident: $type:ty);)*) => {$(
        $(#[$attribute])*
        #[must_use = "it returns the changed value"]
        pub fn $method(self, $field: $type) -> Self {
            Self { $field, ..self }
        }
    )*};
}
