//! Each way of installing gives a working product.
