package tomlfile

import (
	"cmp"
	"encoding"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"

	"rocmup/internal/suggest"
)

// edit replaces a stretch of the text. None adds or removes a line.
type edit struct {
	span
	text string
}

// repair rewrites what people type into strict TOML, guided by the type that it
// is to be read into.
func repair(text string, root reflect.Type) (string, *Error) {
	var edits []edit
	spellings := map[string]string{}
	for _, e := range scan(text) {
		want, field, err := typeAt(root, e.key)
		if err == nil && field {
			// The parser reads Version as version, and would let either of the two win.
			key := strings.Join(e.key, ".")
			if earlier := spellings[strings.ToLower(key)]; earlier != "" && earlier != key {
				err = fmt.Errorf("%q is also given as %q; keep one", key, earlier)
			}
			spellings[strings.ToLower(key)] = key
		}
		if err == nil && want != nil {
			var more []edit
			more, err = repairValue(text, e, want)
			edits = append(edits, more...)
		}
		if err != nil {
			return "", &Error{Line: lineAt(text, e.offset), Message: err.Error()}
		}
	}
	slices.SortStableFunc(edits, func(a, b edit) int { return cmp.Compare(a.start, b.start) })
	var strict strings.Builder
	done := 0
	for _, e := range edits {
		strict.WriteString(text[done:e.start])
		strict.WriteString(e.text)
		done = e.end
	}
	return strict.String() + text[done:], nil
}

func repairValue(text string, e entry, want reflect.Type) ([]edit, error) {
	name, value := e.key[len(e.key)-1], e.value.of(text)
	item := itemType(want)
	isTable := !isText(item) && (item.Kind() == reflect.Struct || item.Kind() == reflect.Map)
	isList := item != want
	switch {
	case isOpaque(item):
		return nil, nil
	case !isTable && (e.header || strings.HasPrefix(value, "{")):
		return nil, fmt.Errorf("%q takes a value, not a table", name)
	case isTable && len(e.scalars) > 0:
		return nil, fmt.Errorf("%q is a table: write [%s] on a line of its own, and its keys below", name, name)
	case !isList && strings.HasPrefix(value, "["):
		return nil, fmt.Errorf("%q takes one value, not a list", name)
	}
	var edits []edit
	for _, scalar := range e.scalars {
		typed := scalar.of(text)
		strict, err := repairScalar(typed, item)
		if err != nil {
			return nil, fmt.Errorf("%q %w", name, err)
		}
		if isList && scalar == e.value {
			strict = "[" + strict + "]"
		}
		if strict != typed {
			edits = append(edits, edit{scalar, strict})
		}
	}
	return edits, nil
}

func repairScalar(typed string, want reflect.Type) (string, error) {
	bare := Unquote(typed)
	switch {
	case isText(want) && typed[0] != '"' && typed[0] != '\'':
		return Quote(bare), nil
	case isText(want):
		return typed, nil
	case want.Kind() == reflect.Bool:
		switch strings.ToLower(bare) {
		case "true", "yes", "on", "1":
			return "true", nil
		case "false", "no", "off", "0":
			return "false", nil
		}
		return "", fmt.Errorf("is true or false, not %s", typed)
	case strings.Trim(bare, "0123456789+-._eExo") != "" && !strings.HasPrefix(bare, "0x"):
		return "", fmt.Errorf("is a number, not %s", typed)
	}
	return bare, nil
}

// typeAt follows a key through a type, and tells whether it ends at a struct's
// field. The type is nil under one that decodes itself.
func typeAt(t reflect.Type, key []string) (_ reflect.Type, isField bool, _ error) {
	for i, part := range key {
		switch t = itemType(t); {
		case isOpaque(t):
			return nil, false, nil
		case t.Kind() == reflect.Map && !isText(t):
			t, isField = t.Elem(), false
		case t.Kind() == reflect.Struct && !isText(t):
			names, types := keysOf(t)
			found := slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(name, part) })
			if found < 0 {
				return nil, false, unknownKey(part, names)
			}
			t, isField = types[found], true
		default:
			return nil, false, fmt.Errorf("%q takes a value, not a table; a key with dots in it needs quotes", key[i-1])
		}
	}
	return pointee(t), isField, nil
}

func unknownKey(key string, known []string) error {
	nearest := suggest.Nearest(key, known)
	if len(nearest) == 0 {
		return fmt.Errorf("unknown key %q", key)
	}
	return fmt.Errorf("unknown key %q; did you mean %q?\n\tthe keys here are: %s", key, nearest[0], strings.Join(known, ", "))
}

func keysOf(t reflect.Type) (names []string, types []reflect.Type) {
	for field := range t.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("toml"), ",")
		switch embedded := pointee(field.Type); {
		case field.Anonymous && name == "" && embedded.Kind() == reflect.Struct:
			moreNames, moreTypes := keysOf(embedded)
			names, types = append(names, moreNames...), append(types, moreTypes...)
		case field.IsExported() && name != "-":
			names, types = append(names, cmp.Or(name, strings.ToLower(field.Name))), append(types, field.Type)
		}
	}
	return names, types
}

func pointee(t reflect.Type) reflect.Type {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	return t
}

// itemType is what a list holds, or else the type itself.
func itemType(t reflect.Type) reflect.Type {
	if t = pointee(t); (t.Kind() == reflect.Slice || t.Kind() == reflect.Array) && !isText(t) && !isOpaque(t) {
		return itemType(t.Elem())
	}
	return t
}

func isText(t reflect.Type) bool {
	return t.Kind() == reflect.String || reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]())
}

func isOpaque(t reflect.Type) bool {
	return t.Kind() == reflect.Interface || t == reflect.TypeFor[toml.Primitive]() ||
		reflect.PointerTo(t).Implements(reflect.TypeFor[toml.Unmarshaler]())
}
