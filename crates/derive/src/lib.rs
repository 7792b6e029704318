//! `#[derive(Module)]`, which `tritonia::nn` exports and documents.

use proc_macro2::TokenStream;
use quote::{format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{
    Data, DeriveInput, Error, Field, Fields, Member, Result, parse_macro_input, parse_quote,
};

/// Implements `Module` by visiting each field under its name. `#[module(skip)]` leaves one out.
#[proc_macro_derive(Module, attributes(module))]
pub fn derive_module(input: proc_macro::TokenStream) -> proc_macro::TokenStream {
    expand(parse_macro_input!(input)).unwrap_or_else(Error::into_compile_error).into()
}

/// A struct, or one variant of an enum.
struct Case<'a> {
    path: TokenStream,
    fields: Vec<(Member, &'a Field)>,
}

impl<'a> Case<'a> {
    fn new(path: TokenStream, all: &'a Fields) -> Result<Self> {
        let mut fields = Vec::new();
        for (member, field) in all.members().zip(all) {
            if !is_skipped(field)? {
                fields.push((member, field));
            }
        }
        Ok(Self { path, fields })
    }

    /// The match arm that hands each field to the function `visit`.
    fn arm(&self, visit: &str) -> TokenStream {
        let members = self.fields.iter().map(|(member, _)| member);
        let bindings: Vec<_> = (0..self.fields.len()).map(|i| format_ident!("field_{i}")).collect();
        let calls = self.fields.iter().zip(&bindings).map(|((member, field), binding)| {
            let name = match member {
                Member::Named(name) => name.unraw().to_string(),
                Member::Unnamed(position) => position.index.to_string(),
            };
            // The span makes the compiler point at a field that is not a module.
            let (visit, ty) = (format_ident!("{visit}"), &field.ty);
            let function = quote_spanned!(ty.span()=> ::tritonia::nn::#visit::<#ty>);
            quote!(#function(#name, #binding, visitor);)
        });
        let path = &self.path;
        quote!(#path { #(#members: #bindings,)* .. } => { #(#calls)* })
    }
}

fn is_skipped(field: &Field) -> Result<bool> {
    let mut skipped = false;
    for attribute in field.attrs.iter().filter(|attribute| attribute.path().is_ident("module")) {
        attribute.parse_nested_meta(|option| {
            skipped = option.path.is_ident("skip");
            if skipped { Ok(()) } else { Err(option.error("the only option is `skip`")) }
        })?;
    }
    Ok(skipped)
}

fn expand(input: DeriveInput) -> Result<TokenStream> {
    let cases = match &input.data {
        Data::Struct(data) => vec![Case::new(quote!(Self), &data.fields)?],
        Data::Enum(data) => (data.variants.iter())
            .map(|variant| {
                let name = &variant.ident;
                Case::new(quote!(Self::#name), &variant.fields)
            })
            .collect::<Result<_>>()?,
        Data::Union(_) => return Err(Error::new(input.ident.span(), "a union cannot be a module")),
    };
    let mut generics = input.generics.clone();
    if generics.type_params().next().is_some() {
        for (_, Field { ty, .. }) in cases.iter().flat_map(|case| &case.fields) {
            generics.make_where_clause().predicates.push(parse_quote!(#ty: ::tritonia::nn::Module));
        }
    }
    let (name, (parameters, arguments, bounds)) = (&input.ident, generics.split_for_impl());
    let reading = cases.iter().map(|case| case.arm("visit_child"));
    let writing = cases.iter().map(|case| case.arm("visit_child_mut"));
    Ok(quote! {
        #[automatically_derived]
        impl #parameters ::tritonia::nn::Module for #name #arguments #bounds {
            fn visit(&self, visitor: &mut dyn FnMut(&str, &::tritonia::nn::Param)) {
                match self { #(#reading)* }
            }

            fn visit_mut(&mut self, visitor: &mut dyn FnMut(&str, &mut ::tritonia::nn::Param)) {
                match self { #(#writing)* }
            }
        }
    })
}
